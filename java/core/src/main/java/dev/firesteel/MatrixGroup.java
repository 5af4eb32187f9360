package dev.firesteel;

import dev.firesteel.internal.jni.Handle;
import java.util.Arrays;

/**
 * A result that consists of several matrices, such as a factorization. Closing it closes them all,
 * and {@link MatrixScope#keep(MatrixGroup)} keeps them all.
 */
public abstract class MatrixGroup implements AutoCloseable {
  final ResidentMatrix[] parts;

  MatrixGroup(ResidentMatrix... parts) {
    this.parts = parts;
  }

  final Handle[] handles() {
    return Arrays.stream(parts).map(part -> part.handle).toArray(Handle[]::new);
  }

  /** Closes the matrices. Closing twice does nothing. */
  @Override
  public void close() {
    for (ResidentMatrix part : parts) {
      part.close();
    }
  }
}
