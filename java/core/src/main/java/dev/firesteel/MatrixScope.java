package dev.firesteel;

import static dev.firesteel.internal.Arguments.notNull;

import dev.firesteel.internal.jni.Handle;
import java.util.HashSet;
import java.util.Set;

/**
 * Closes the matrices, views and factorizations that its thread makes in its context while it is
 * open, so that an expression needs no {@code close}. {@link #keep(ResidentMatrix)} lets a result
 * outlive it.
 *
 * <p>Scopes nest, and a new matrix belongs to the innermost. A scope holds its matrices to its end,
 * so a loop should open one in each turn. A matrix may still be closed sooner, or used by other
 * threads meanwhile. Using one after its scope throws {@link IllegalStateException}, whose message
 * says where the scope ended.
 */
public final class MatrixScope implements AutoCloseable {
  private static final int FIRST_SWEEP = 64;

  private final ComputeContext context;
  private final Thread thread = Thread.currentThread();
  private final MatrixScope outer;
  private final Set<Handle> handles = new HashSet<>();

  /** At this many handles, those that the program has closed itself are forgotten. */
  private int nextSweep = FIRST_SWEEP;

  private boolean isClosed;

  MatrixScope(ComputeContext context) {
    this.context = context;
    outer = context.scopes.get();
    context.scopes.set(this);
  }

  /** Gives a new matrix to this thread's innermost scope, if it has one. */
  static void enrol(ComputeContext context, Handle handle) {
    MatrixScope innermost = context.scopes.get();
    if (innermost != null) {
      innermost.add(handle);
    }
  }

  private void add(Handle handle) {
    handles.add(handle);
    if (handles.size() >= nextSweep) {
      handles.removeIf(Handle::isClosed);
      nextSweep = Math.max(FIRST_SWEEP, 2 * handles.size());
    }
  }

  /**
   * Passes a matrix to the scope around this one, or to the caller if there is none. One that was
   * made before this scope stays with its owner.
   *
   * @param matrix what is to outlive this scope
   * @return that matrix
   * @throws IllegalStateException if the scope is closed, or another thread's
   */
  public ResidentMatrix keep(ResidentMatrix matrix) {
    release(notNull(matrix, "matrix").handle);
    return matrix;
  }

  /**
   * Does {@link #keep(ResidentMatrix)} for a sparse matrix.
   *
   * @param matrix what is to outlive this scope
   * @return that matrix
   */
  public ResidentSparseMatrix keep(ResidentSparseMatrix matrix) {
    release(notNull(matrix, "matrix").handle);
    return matrix;
  }

  /**
   * Does {@link #keep(ResidentMatrix)} for all of a factorization's matrices.
   *
   * @param <G> its type
   * @param group what is to outlive this scope
   * @return that group
   */
  public <G extends MatrixGroup> G keep(G group) {
    for (Handle handle : notNull(group, "group").handles()) {
      release(handle);
    }
    return group;
  }

  private void release(Handle handle) {
    checkThread();
    if (isClosed) {
      throw new IllegalStateException("the MatrixScope is closed");
    }
    // The matrix may have been made in a scope that is open inside this one.
    for (MatrixScope scope = context.scopes.get(); scope != outer; scope = scope.outer) {
      if (scope.handles.remove(handle) && outer != null) {
        outer.add(handle);
      }
    }
  }

  private void checkThread() {
    if (Thread.currentThread() != thread) {
      throw new IllegalStateException("the MatrixScope belongs to the thread " + thread.getName());
    }
  }

  /**
   * Closes the matrices that were not kept, and any scope that is still open inside this one.
   * Closing twice does nothing.
   *
   * @throws IllegalStateException if the scope is another thread's
   */
  @Override
  public void close() {
    checkThread();
    if (isClosed) {
      return;
    }
    String place =
        StackWalker.getInstance()
            .walk(frames -> frames.skip(1).findFirst().map(Object::toString))
            .orElse("an unknown place");
    String message = "the matrix is closed, because its MatrixScope ended at " + place;
    while (!isClosed) {
      MatrixScope innermost = context.scopes.get();
      innermost.handles.forEach(handle -> handle.close(message));
      innermost.handles.clear();
      context.scopes.set(innermost.outer);
      innermost.isClosed = true;
    }
  }
}
