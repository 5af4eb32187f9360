package dev.firesteel.bench;

import dev.firesteel.ComputeContext;
import java.io.IOException;

/** The peers in peers.c. They work only on the thread that loaded them. */
final class NativePeers {
  private NativePeers() {}

  static void load() throws IOException {
    // Loads the CUDA libraries from wherever the settings say, so that the peers use the same ones.
    ComputeContext.shared().describe();
    System.load(Resources.unpack("libpeers.so").toString());
    start();
  }

  private static native void start();

  /** Allocates, copies from the pinned arrays, multiplies, copies back and frees. */
  static native void plainGemm(boolean isDouble, int m, int n, int k, Object a, Object b, Object c);

  static native void xtGemm(
      int block, boolean isDouble, int m, int n, int k, Object a, Object b, Object c);

  /** One copy between the pinned array and device memory that is kept from call to call. */
  static native void plainCopy(double[] values, boolean isUpload);

  /** Returns the mean seconds of some copies within the device. */
  static native double copyOnDevice(long bytes, int calls);

  /** Returns the mean seconds of some queued copies between page-locked and device memory. */
  static native double copyPageLocked(long bytes, boolean isUpload, int calls);

  static native double scoreWithNewStream(double[] data, double[] weights, double intercept);
}
