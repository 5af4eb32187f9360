/** The requests that solvers take, and how they reach the rows. Not API. */
package dev.firesteel.internal.ml;
