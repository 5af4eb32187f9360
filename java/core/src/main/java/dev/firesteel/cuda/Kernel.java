package dev.firesteel.cuda;

import dev.firesteel.internal.jni.Handle;
import dev.firesteel.internal.jni.NativeCuda;

/** A function from {@link Gpu#compile}, which {@link CudaStream#launch} runs on that GPU. */
public final class Kernel implements AutoCloseable {
  final Handle handle;

  /** Keeps the context from the cleaner. */
  private final Gpu gpu;

  private final String name;

  Kernel(Gpu gpu, long id, String name) {
    this.gpu = gpu;
    this.name = name;
    handle = gpu.own(id, NativeCuda::closeKernel, "Kernel");
  }

  /** Unloads the code, after the launches that are queued. */
  @Override
  public void close() {
    handle.close();
  }

  @Override
  public String toString() {
    return "Kernel[" + name + "]";
  }
}
