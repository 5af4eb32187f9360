package dev.firesteel;

import static dev.firesteel.internal.Arguments.notNull;

import dev.firesteel.internal.jni.Handle;
import dev.firesteel.internal.jni.NativeSparse;
import java.nio.Buffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;

/**
 * A sparse matrix in compressed rows (CSR) that never changes, and is kept as a {@link
 * ResidentMatrix} is. Get one from {@link ComputeContext#sparseMatrix}, {@link
 * ComputeContext#sparseMatrixFromTriplets}, {@link #builder} or {@link ResidentMatrix#toSparse}.
 *
 * <p>Columns may come in any order, and entries at one position are summed. An index out of bounds
 * is refused when the matrix is made. It is made with at most 2^31 - 1 columns, but any number of
 * rows and entries.
 */
public final class ResidentSparseMatrix implements AutoCloseable {
  private final ComputeContext context;
  final Handle handle;

  ResidentSparseMatrix(ComputeContext context, long id) {
    this.context = context;
    handle = context.own(id, NativeSparse::close, "ResidentSparseMatrix");
    MatrixScope.enrol(context, handle);
  }

  private ResidentSparseMatrix adopt(long id) {
    return new ResidentSparseMatrix(context, id);
  }

  /**
   * Starts a matrix that is given in batches of rows.
   *
   * @param context where the matrix is to live
   * @param columns its width
   * @param precision how to store the values
   * @return a builder with no rows
   */
  public static Builder builder(ComputeContext context, long columns, Precision precision) {
    return new Builder(notNull(context, "context"), columns, precision);
  }

  /**
   * Counts the rows.
   *
   * @return their number
   */
  public long rows() {
    return NativeSparse.side(handle, false);
  }

  /**
   * Counts the columns.
   *
   * @return their number
   */
  public long columns() {
    return NativeSparse.side(handle, true);
  }

  /**
   * Says how the elements are stored.
   *
   * @return their type
   */
  public Precision precision() {
    return NativeSparse.isF32(handle) ? Precision.F32 : Precision.F64;
  }

  /**
   * Exchanges rows and columns, without copying.
   *
   * @return a view
   */
  public ResidentSparseMatrix transpose() {
    return adopt(NativeSparse.transpose(handle));
  }

  /**
   * Selects some rows, as a view that shares their entries. On a transpose this is a {@link
   * #columnRange}, and copies.
   *
   * @param from the first row
   * @param to one past the last
   * @return a matrix of its own
   */
  public ResidentSparseMatrix rowRange(long from, long to) {
    return adopt(NativeSparse.range(handle, false, from, to));
  }

  /**
   * Selects some columns. CSR does not keep those together, so this reads every entry, and copies
   * some. On a transpose it is a {@link #rowRange}, and a view.
   *
   * @param from the first column
   * @param to one past the last
   * @return a matrix of its own
   */
  public ResidentSparseMatrix columnRange(long from, long to) {
    return adopt(NativeSparse.range(handle, true, from, to));
  }

  /**
   * Counts the stored entries, which may include zeros.
   *
   * @return their number
   */
  public long entryCount() {
    return NativeSparse.entries(handle);
  }

  /**
   * Multiplies by a dense matrix or a column. For alpha and beta, see {@link
   * ResidentMatrix#gemm(double, ResidentSparseMatrix, ResidentMatrix, double)}.
   *
   * @param other with as many rows as this has columns
   * @return a new matrix of this one times the other
   */
  public ResidentMatrix multiply(ResidentMatrix other) {
    return context.adopt(
        NativeSparse.multiply(handle, ResidentMatrix.handle(other, "other"), false));
  }

  /**
   * Fills in the zeros.
   *
   * @return a new matrix
   */
  public ResidentMatrix toDense() {
    return context.adopt(NativeSparse.toDense(handle));
  }

  /**
   * Reads the entries, with the columns of each row in ascending order.
   *
   * @param rowPointers room for exactly {@link #rows} + 1
   * @param columnIndices room for exactly {@link #entryCount}
   * @param values the same
   */
  public void read(int[] rowPointers, int[] columnIndices, double[] values) {
    NativeSparse.read(handle, rowPointers, columnIndices, values, null);
  }

  /**
   * Reads the entries, with the columns of each row in ascending order, and rounds them if need be.
   *
   * @param rowPointers room for exactly {@link #rows} + 1
   * @param columnIndices room for exactly {@link #entryCount}
   * @param values the same
   */
  public void read(int[] rowPointers, int[] columnIndices, float[] values) {
    NativeSparse.read(handle, rowPointers, columnIndices, null, values);
  }

  /**
   * Reads the entries into the remaining elements of buffers, whose positions stay as they are.
   *
   * @param rowPointers room for exactly {@link #rows} + 1
   * @param columnIndices room for exactly {@link #entryCount}
   * @param values the same
   */
  public void read(IntBuffer rowPointers, IntBuffer columnIndices, DoubleBuffer values) {
    int[] pointers = new int[remaining(rowPointers, "rowPointers")];
    int[] columns = new int[remaining(columnIndices, "columnIndices")];
    double[] entries = new double[remaining(values, "values")];
    read(pointers, columns, entries);
    rowPointers.slice().put(pointers);
    columnIndices.slice().put(columns);
    values.slice().put(entries);
  }

  /**
   * Reads the entries into the remaining elements of buffers, whose positions stay as they are.
   *
   * @param rowPointers room for exactly {@link #rows} + 1
   * @param columnIndices room for exactly {@link #entryCount}
   * @param values the same
   */
  public void read(IntBuffer rowPointers, IntBuffer columnIndices, FloatBuffer values) {
    int[] pointers = new int[remaining(rowPointers, "rowPointers")];
    int[] columns = new int[remaining(columnIndices, "columnIndices")];
    float[] entries = new float[remaining(values, "values")];
    read(pointers, columns, entries);
    rowPointers.slice().put(pointers);
    columnIndices.slice().put(columns);
    values.slice().put(entries);
  }

  private static int remaining(Buffer buffer, String name) {
    if (notNull(buffer, name).isReadOnly()) {
      throw new IllegalArgumentException(name + " is read-only");
    }
    return buffer.remaining();
  }

  /**
   * Says whether a GPU has a current copy. Unless it is leased, that can change at any time.
   *
   * @return whether such a copy exists
   */
  public boolean isOnDevice() {
    return locations().hasDevice();
  }

  /**
   * Says whether native host memory has a current copy. Both sides can have one.
   *
   * @return whether such a copy exists
   */
  public boolean isOnHost() {
    return locations().hasHost();
  }

  /**
   * Moves the storage to another device, where its products are then computed. Without a GPU this
   * does nothing.
   *
   * @param device an index in the context's device list, from 0
   * @throws IllegalStateException if it is leased on another device
   */
  public void moveToDevice(int device) {
    NativeSparse.moveTo(handle, device);
  }

  /**
   * Brings the matrix to its device, and holds it there. Without a GPU it is held on the host,
   * where operations then run.
   *
   * @return the lease, which the caller should close
   */
  public Lease leaseOnDevice() {
    return new Lease(context, NativeSparse.lease(handle, false));
  }

  /**
   * Brings the matrix to the host, and holds it there.
   *
   * @return the lease, which the caller should close
   */
  public Lease leaseOnHost() {
    return new Lease(context, NativeSparse.lease(handle, true));
  }

  /**
   * Closes this matrix, but not its views. The memory is freed with the last of them, without
   * waiting for queued operations, which still finish. Closing twice does nothing.
   */
  @Override
  public void close() {
    handle.close();
  }

  /** Shows the shape, the precision and where the current copies are. */
  @Override
  public String toString() {
    try {
      String shape =
          rows() + " x " + columns() + ", " + precision() + ", " + entryCount() + " entries";
      String where = locations().toString();
      boolean isScattered = where.isEmpty() && entryCount() > 0;
      return "ResidentSparseMatrix[" + shape + (isScattered ? ", in several places" : where) + "]";
    } catch (IllegalStateException closed) {
      return "ResidentSparseMatrix[closed]";
    }
  }

  private Locations locations() {
    return new Locations(NativeSparse.locations(handle));
  }

  /**
   * Takes batches of CSR rows, and copies each. A batch that is refused leaves the builder as it
   * was. Close one that is not built.
   */
  public static final class Builder implements AutoCloseable {
    private final ComputeContext context;
    private final Handle handle;

    private Builder(ComputeContext context, long columns, Precision precision) {
      this.context = context;
      long id = NativeSparse.openBuilder(context.handle(), columns, Precision.isF32(precision));
      handle = context.own(id, NativeSparse::closeBuilder, "ResidentSparseMatrix.Builder");
    }

    /**
     * Appends rows.
     *
     * @param rowPointers where each row starts among these entries, from 0, and where the last ends
     * @param columnIndices each entry's column
     * @param values each entry's value
     * @return this builder
     */
    public Builder addRows(int[] rowPointers, int[] columnIndices, double[] values) {
      NativeSparse.addRows(handle, rowPointers, columnIndices, values, null);
      return this;
    }

    /**
     * Appends rows.
     *
     * @param rowPointers where each row starts among these entries, from 0, and where the last ends
     * @param columnIndices each entry's column
     * @param values each entry's value
     * @return this builder
     */
    public Builder addRows(int[] rowPointers, int[] columnIndices, float[] values) {
      NativeSparse.addRows(handle, rowPointers, columnIndices, null, values);
      return this;
    }

    /**
     * Appends rows from the remaining elements of buffers, whose positions stay as they are.
     *
     * @param rowPointers where each row starts among these entries, from 0, and where the last ends
     * @param columnIndices each entry's column
     * @param values each entry's value
     * @return this builder
     */
    public Builder addRows(IntBuffer rowPointers, IntBuffer columnIndices, DoubleBuffer values) {
      double[] entries = new double[notNull(values, "values").remaining()];
      values.slice().get(entries);
      return addRows(
          ints(rowPointers, "rowPointers"), ints(columnIndices, "columnIndices"), entries);
    }

    /**
     * Appends rows from the remaining elements of buffers, whose positions stay as they are.
     *
     * @param rowPointers where each row starts among these entries, from 0, and where the last ends
     * @param columnIndices each entry's column
     * @param values each entry's value
     * @return this builder
     */
    public Builder addRows(IntBuffer rowPointers, IntBuffer columnIndices, FloatBuffer values) {
      float[] entries = new float[notNull(values, "values").remaining()];
      values.slice().get(entries);
      return addRows(
          ints(rowPointers, "rowPointers"), ints(columnIndices, "columnIndices"), entries);
    }

    private static int[] ints(IntBuffer buffer, String name) {
      int[] copy = new int[notNull(buffer, name).remaining()];
      buffer.slice().get(copy);
      return copy;
    }

    /**
     * Finishes the matrix, and closes this builder.
     *
     * @return the matrix, which the caller should close
     */
    public ResidentSparseMatrix build() {
      ResidentSparseMatrix matrix = new ResidentSparseMatrix(context, NativeSparse.build(handle));
      close();
      return matrix;
    }

    /** Frees the rows, unless they were built. */
    @Override
    public void close() {
      handle.close();
    }
  }
}
