/** The native methods, and what native code calls back. Not API. */
package dev.firesteel.internal.jni;
