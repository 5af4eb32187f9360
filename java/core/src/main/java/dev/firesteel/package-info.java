/**
 * Linear algebra on the GPU or the CPU. Start from {@link dev.firesteel.ComputeContext}.
 *
 * <p>Everything here is thread-safe unless it says otherwise. A null argument throws {@link
 * NullPointerException}, and a bad size, stride or offset {@link IllegalArgumentException}, before
 * any output is written.
 */
package dev.firesteel;
