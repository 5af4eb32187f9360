/** Finds, unpacks and loads the native library. Not API. */
package dev.firesteel.internal.loading;
