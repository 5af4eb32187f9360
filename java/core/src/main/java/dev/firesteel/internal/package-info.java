/** Not public API: any release may change or remove what is here. */
package dev.firesteel.internal;
