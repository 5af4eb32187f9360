package dev.firesteel;

/** Where a context's calls run. */
public enum Backend {
  /** On whichever side is faster for each call, and on the CPU where the GPU is absent or fails. */
  AUTO,
  /** On a GPU. A call that cannot run there throws; it never falls back. */
  GPU,
  /** On the CPU. No CUDA library is loaded. */
  CPU
}
