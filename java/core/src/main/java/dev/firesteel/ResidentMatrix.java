package dev.firesteel;

import static dev.firesteel.internal.Arguments.arrayLength;
import static dev.firesteel.internal.Arguments.notNull;

import dev.firesteel.internal.jni.Handle;
import dev.firesteel.internal.jni.NativeEnums.MapFunction;
import dev.firesteel.internal.jni.NativeMatrix;
import dev.firesteel.internal.jni.NativeOperations;
import dev.firesteel.internal.jni.NativeSparse;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.List;

/**
 * A dense matrix in native memory: on a GPU if there is one, and evicted to the host only while
 * others need its memory. Get one from {@link ComputeContext#matrix} or {@link
 * ComputeContext#zeros}. A vector is a matrix with one column, or one row.
 *
 * <p>On a GPU an operation is only queued, and a method waits just if it returns numbers.
 * Operations take effect in the order of their calls, from whichever threads.
 *
 * <p>Every new matrix, views included, should be closed, which a {@link MatrixScope} does. A view
 * shares its elements with the matrix that it came from, and keeps them alive. Operands must be of
 * one context and one precision, and the output of a product must share no element with its inputs.
 * As in {@link Blas}, a beta of 0 ignores the old output and an alpha of 0 the inputs, NaNs
 * included.
 *
 * <p>Element-wise functions, such as {@code add} and {@code exp}, return a new matrix; {@link
 * #inPlace()} has them too. They broadcast: a side of 1 is repeated to match, so a row, a column or
 * a 1 x 1 matrix will do. Scalars are rounded to the matrix's precision. The arithmetic is IEEE
 * 754's: a division by zero gives an infinity or NaN, not an exception.
 *
 * <p>Bad arguments throw {@link NullPointerException} or {@link IllegalArgumentException}, a closed
 * operand {@link IllegalStateException}, and a lack of memory {@link MemoryExhaustedException}.
 * None of those changes a matrix. Of a buffer, the remaining elements count, and its position stays
 * as it is.
 */
public final class ResidentMatrix extends Factorizations implements AutoCloseable {
  /** It stands for the ordinal of the context's {@link ProductPrecision}. */
  private static final int AS_THE_CONTEXT = -1;

  final ComputeContext context;
  final Handle handle;

  ResidentMatrix(ComputeContext context, long id) {
    this.context = context;
    handle = context.own(id, NativeMatrix::close, "ResidentMatrix");
    MatrixScope.enrol(context, handle);
  }

  static Handle handle(ResidentMatrix matrix, String name) {
    return notNull(matrix, name).handle;
  }

  @Override
  ResidentMatrix source() {
    return this;
  }

  @Override
  ResidentMatrix result(long id) {
    return adopt(id);
  }

  private ResidentMatrix adopt(long id) {
    return context.adopt(id);
  }

  /** The elements, which are whole numbers. */
  long[] toIndices() {
    return Arrays.stream(toDoubleArray()).mapToLong(index -> (long) index).toArray();
  }

  private int lengthAsArray() {
    return arrayLength(rows() * columns(), "take them by row ranges");
  }

  /**
   * Counts the rows.
   *
   * @return their number
   */
  public long rows() {
    return NativeMatrix.side(handle, false);
  }

  /**
   * Counts the columns.
   *
   * @return their number
   */
  public long columns() {
    return NativeMatrix.side(handle, true);
  }

  /**
   * Says how the elements are stored.
   *
   * @return their type
   */
  public Precision precision() {
    return NativeMatrix.isF32(handle) ? Precision.F32 : Precision.F64;
  }

  /**
   * Exchanges rows and columns, without copying.
   *
   * @return a view
   */
  public ResidentMatrix transpose() {
    return adopt(NativeMatrix.transpose(handle));
  }

  /**
   * Selects some rows, without copying.
   *
   * @param from the first row
   * @param to one past the last
   * @return a view
   */
  public ResidentMatrix rowRange(long from, long to) {
    return adopt(NativeMatrix.range(handle, false, from, to));
  }

  /**
   * Selects some columns, without copying.
   *
   * @param from the first column
   * @param to one past the last
   * @return a view
   */
  public ResidentMatrix columnRange(long from, long to) {
    return adopt(NativeMatrix.range(handle, true, from, to));
  }

  /**
   * Copies the elements.
   *
   * @return a new matrix
   */
  public ResidentMatrix copy() {
    return copy(precision());
  }

  /**
   * Copies the elements, and rounds them if need be.
   *
   * @param precision that of the copy
   * @return a new matrix
   */
  public ResidentMatrix copy(Precision precision) {
    return adopt(NativeOperations.copy(handle, Precision.isF32(precision)));
  }

  /**
   * Copies the elements whose row is their column.
   *
   * @return a new matrix of one column
   */
  public ResidentMatrix diagonal() {
    return adopt(NativeOperations.diagonal(handle));
  }

  /**
   * Copies chosen rows, such as those of a batch or of an embedding.
   *
   * @param indices rows of this matrix, in any order and perhaps repeated
   * @return a new matrix with a row for each index
   */
  public ResidentMatrix gatherRows(long[] indices) {
    return adopt(NativeOperations.gatherRows(handle, indices));
  }

  /**
   * Copies chosen rows, such as those of a batch or of an embedding.
   *
   * @param indices rows of this matrix, in any order and perhaps repeated
   * @return a new matrix with a row for each index
   */
  public ResidentMatrix gatherRows(int[] indices) {
    return gatherRows(Arrays.stream(notNull(indices, "indices")).asLongStream().toArray());
  }

  /**
   * Copies matrices one below another.
   *
   * @param parts one or more, with as many columns each
   * @return a new matrix of all their rows
   */
  public static ResidentMatrix concatenateRows(ResidentMatrix... parts) {
    return concatenate(parts, false);
  }

  /**
   * Copies matrices side by side.
   *
   * @param parts one or more, with as many rows each
   * @return a new matrix of all their columns
   */
  public static ResidentMatrix concatenateColumns(ResidentMatrix... parts) {
    return concatenate(parts, true);
  }

  private static ResidentMatrix concatenate(ResidentMatrix[] given, boolean joinsColumns) {
    ResidentMatrix[] parts = notNull(given, "parts").clone();
    Handle[] handles = new Handle[parts.length];
    Arrays.setAll(handles, at -> handle(parts[at], "parts[" + at + "]"));
    long id = NativeOperations.concatenate(handles, joinsColumns);
    return parts[0].adopt(id);
  }

  /**
   * Keeps the elements that are not zero. This waits for their count.
   *
   * @return a new matrix
   */
  public ResidentSparseMatrix toSparse() {
    return new ResidentSparseMatrix(context, NativeSparse.fromDense(handle));
  }

  /**
   * Reads one element.
   *
   * @param row from 0
   * @param column from 0
   * @return its value
   */
  public double get(long row, long column) {
    return NativeMatrix.get(handle, row, column);
  }

  /**
   * Reads all the elements. The JVM zeroes the new array first, so {@code readRows} into an
   * existing one is faster.
   *
   * @return them, row by row
   */
  public double[] toDoubleArray() {
    double[] values = new double[lengthAsArray()];
    readRows(0, values);
    return values;
  }

  /**
   * Reads all the elements, and rounds them if need be. The JVM zeroes the new array first, so
   * {@code readRows} into an existing one is faster.
   *
   * @return them, row by row
   */
  public float[] toFloatArray() {
    float[] values = new float[lengthAsArray()];
    readRows(0, values);
    return values;
  }

  /**
   * Reads as many rows as fill an array.
   *
   * @param firstRow where to start
   * @param values room for a whole number of rows
   */
  public void readRows(long firstRow, double[] values) {
    Values.of(values).copy(handle, firstRow, false);
  }

  /**
   * Reads as many rows as fill an array, and rounds them if need be.
   *
   * @param firstRow where to start
   * @param values room for a whole number of rows
   */
  public void readRows(long firstRow, float[] values) {
    Values.of(values).copy(handle, firstRow, false);
  }

  /**
   * Reads as many rows as fill a buffer.
   *
   * @param firstRow where to start
   * @param values room for a whole number of rows
   */
  public void readRows(long firstRow, DoubleBuffer values) {
    Values.of(values).copy(handle, firstRow, false);
  }

  /**
   * Reads as many rows as fill a buffer, and rounds them if need be.
   *
   * @param firstRow where to start
   * @param values room for a whole number of rows
   */
  public void readRows(long firstRow, FloatBuffer values) {
    Values.of(values).copy(handle, firstRow, false);
  }

  /**
   * Replaces some rows, and rounds the values if this matrix is F32.
   *
   * @param firstRow where to start
   * @param values a whole number of rows, which may be reused at once
   */
  public void writeRows(long firstRow, double[] values) {
    Values.of(values).copy(handle, firstRow, true);
  }

  /**
   * Replaces some rows.
   *
   * @param firstRow where to start
   * @param values a whole number of rows, which may be reused at once
   */
  public void writeRows(long firstRow, float[] values) {
    Values.of(values).copy(handle, firstRow, true);
  }

  /**
   * Replaces some rows, and rounds the values if this matrix is F32.
   *
   * @param firstRow where to start
   * @param values a whole number of rows, which may be reused at once
   */
  public void writeRows(long firstRow, DoubleBuffer values) {
    Values.of(values).copy(handle, firstRow, true);
  }

  /**
   * Replaces some rows.
   *
   * @param firstRow where to start
   * @param values a whole number of rows, which may be reused at once
   */
  public void writeRows(long firstRow, FloatBuffer values) {
    Values.of(values).copy(handle, firstRow, true);
  }

  /**
   * Replaces the elements with those of another matrix, which is broadcast as in {@link InPlace}.
   *
   * @param other of the same precision
   * @return this matrix
   */
  public ResidentMatrix assign(ResidentMatrix other) {
    Handle from = handle(other, "other");
    NativeOperations.map(MapFunction.COPY.ordinal(), from, 0, null, 0, null, 0, handle);
    return this;
  }

  /**
   * Sets every element.
   *
   * @param value their new value
   * @return this matrix
   */
  public ResidentMatrix fill(double value) {
    NativeOperations.map(MapFunction.COPY.ordinal(), null, value, null, 0, null, 0, handle);
    return this;
  }

  /**
   * Fills with uniformly distributed values. Each depends only on the arguments, the precision and
   * its index row by row in this view, and has the same bits on every back end.
   *
   * @param seed any number; different seeds give independent values
   * @param low the least value
   * @param high a greater one, which is never reached
   * @return this matrix
   */
  public ResidentMatrix fillUniform(long seed, double low, double high) {
    NativeOperations.fillUniform(handle, seed, low, high);
    return this;
  }

  /**
   * Fills with normally distributed values, which repeat as those of {@link #fillUniform} do.
   *
   * @param seed any number; different seeds give independent values
   * @param mean their centre
   * @param standardDeviation their spread, at least 0
   * @return this matrix
   */
  public ResidentMatrix fillNormal(long seed, double mean, double standardDeviation) {
    NativeOperations.fillNormal(handle, seed, mean, standardDeviation);
    return this;
  }

  /**
   * Gives the element-wise functions in a form that changes this matrix, as in {@code
   * x.inPlace().add(bias).relu()}.
   *
   * @return those functions
   */
  public InPlace inPlace() {
    return new InPlace(this);
  }

  /**
   * Multiplies by a number, in place.
   *
   * @param alpha the factor
   * @return this matrix
   */
  public ResidentMatrix scale(double alpha) {
    inPlace().multiply(alpha);
    return this;
  }

  /**
   * Adds a multiple of another matrix, in place. That is broadcast as in {@link InPlace}.
   *
   * @param alpha the factor
   * @param other of the same precision
   * @return this matrix
   */
  public ResidentMatrix axpy(double alpha, ResidentMatrix other) {
    NativeOperations.map(
        MapFunction.AXPY.ordinal(), handle(other, "other"), 0, handle, 0, null, alpha, handle);
    return this;
  }

  /**
   * Computes the matrix product.
   *
   * @param other with as many rows as this has columns
   * @return a new matrix of this one times the other
   */
  public ResidentMatrix multiply(ResidentMatrix other) {
    return adopt(NativeOperations.multiply(handle, handle(other, "other"), AS_THE_CONTEXT));
  }

  /**
   * Computes the matrix product in a chosen precision, whatever the context's is.
   *
   * @param other with as many rows as this has columns
   * @param precision any for F32 matrices, and only {@code FULL} for F64 ones
   * @return a new matrix of this one times the other
   */
  public ResidentMatrix multiply(ResidentMatrix other, ProductPrecision precision) {
    int chosen = notNull(precision, "precision").ordinal();
    return adopt(NativeOperations.multiply(handle, handle(other, "other"), chosen));
  }

  /**
   * Computes the matrix product with a sparse matrix.
   *
   * @param other with as many rows as this has columns
   * @return a new matrix of this one times the other
   */
  public ResidentMatrix multiply(ResidentSparseMatrix other) {
    return adopt(NativeSparse.multiply(notNull(other, "other").handle, handle, true));
  }

  /**
   * Replaces this C with alpha A B + beta C. For a transposed factor, pass its {@link #transpose}.
   *
   * @param alpha scales the product
   * @param a m x k
   * @param b k x n
   * @param beta scales the old values
   * @return this m x n matrix
   */
  public ResidentMatrix gemm(double alpha, ResidentMatrix a, ResidentMatrix b, double beta) {
    NativeOperations.gemm(alpha, handle(a, "a"), handle(b, "b"), beta, handle, AS_THE_CONTEXT);
    return this;
  }

  /**
   * Replaces this C with alpha A B + beta C, in a chosen precision, whatever the context's is.
   *
   * @param alpha scales the product
   * @param a m x k
   * @param b k x n
   * @param beta scales the old values
   * @param precision any for F32 matrices, and only {@code FULL} for F64 ones
   * @return this m x n matrix
   */
  public ResidentMatrix gemm(
      double alpha, ResidentMatrix a, ResidentMatrix b, double beta, ProductPrecision precision) {
    int chosen = notNull(precision, "precision").ordinal();
    NativeOperations.gemm(alpha, handle(a, "a"), handle(b, "b"), beta, handle, chosen);
    return this;
  }

  /**
   * Replaces this C with alpha A B + beta C, for a sparse A.
   *
   * @param alpha scales the product
   * @param a m x k
   * @param b k x n
   * @param beta scales the old values
   * @return this m x n matrix
   */
  public ResidentMatrix gemm(double alpha, ResidentSparseMatrix a, ResidentMatrix b, double beta) {
    NativeSparse.gemm(alpha, notNull(a, "a").handle, handle(b, "b"), beta, handle);
    return this;
  }

  /**
   * Replaces this vector y with alpha A x + beta y. Each vector may be a row or a column.
   *
   * @param alpha scales the product
   * @param a m x n
   * @param x a vector of n
   * @param beta scales the old values
   * @return this vector of m
   */
  public ResidentMatrix gemv(double alpha, ResidentMatrix a, ResidentMatrix x, double beta) {
    NativeOperations.gemv(alpha, handle(a, "a"), handle(x, "x"), beta, handle);
    return this;
  }

  /**
   * Replaces each C of a batch with alpha op(A) op(B) + beta C. In each operand, this one included,
   * the matrices of the batch are stacked by rows. A factor that is only one matrix is used for
   * all. If only A is transposed, the shapes leave no doubt only while a factor is a stack, so one
   * must be.
   *
   * @param batchCount the number of products, which divides this matrix's rows
   * @param transposeA whether op transposes each A
   * @param transposeB whether op transposes each B
   * @param alpha scales the product
   * @param a the left factors
   * @param b the right factors
   * @param beta scales the old values
   * @return this matrix
   */
  public ResidentMatrix gemmStridedBatched(
      long batchCount,
      Transpose transposeA,
      Transpose transposeB,
      double alpha,
      ResidentMatrix a,
      ResidentMatrix b,
      double beta) {
    NativeOperations.gemmStrided(
        batchCount,
        alpha,
        Transpose.isYes(transposeA, "transposeA"),
        handle(a, "a"),
        Transpose.isYes(transposeB, "transposeB"),
        handle(b, "b"),
        beta,
        handle);
    return this;
  }

  /**
   * Replaces each C of a list with alpha A B + beta C. Shapes may differ, and products of one shape
   * share a launch. All the operands must fit in memory together, on the device of the first C.
   *
   * @param alpha scales the product
   * @param a the left factors
   * @param b the right factors
   * @param beta scales the old values
   * @param c the outputs, none of which shares an element with any other operand
   */
  public static void gemmBatched(
      double alpha,
      List<ResidentMatrix> a,
      List<ResidentMatrix> b,
      double beta,
      List<ResidentMatrix> c) {
    ResidentMatrix[][] lists = {
      notNull(a, "a").toArray(ResidentMatrix[]::new),
      notNull(b, "b").toArray(ResidentMatrix[]::new),
      notNull(c, "c").toArray(ResidentMatrix[]::new)
    };
    int[] sizes = Arrays.stream(lists).mapToInt(list -> list.length).toArray();
    if (sizes[0] != sizes[2] || sizes[1] != sizes[2]) {
      throw new IllegalArgumentException(
          "a, b and c have the sizes " + Arrays.toString(sizes) + ", but need the same one");
    }
    Handle[] triples = new Handle[3 * sizes[0]];
    for (int i = 0; i < triples.length; i++) {
      ResidentMatrix matrix = lists[i % 3][i / 3];
      if (matrix == null) {
        throw new NullPointerException("abc".charAt(i % 3) + "[" + i / 3 + "] is null");
      }
      triples[i] = matrix.handle;
    }
    NativeOperations.gemmEach(alpha, triples, beta);
  }

  /**
   * Replaces one triangle of this C with that of alpha A A<sup>T</sup> + beta C, and leaves the
   * rest.
   *
   * @param triangle the part to write
   * @param alpha scales the product
   * @param a n x k
   * @param beta scales the old values
   * @return this n x n matrix
   */
  public ResidentMatrix syrk(Triangle triangle, double alpha, ResidentMatrix a, double beta) {
    NativeOperations.syrk(Triangle.isLower(triangle), alpha, handle(a, "a"), beta, handle);
    return this;
  }

  /**
   * Computes X<sup>T</sup> X of this X, through {@link #syrk}.
   *
   * @return a new matrix, whole and exactly symmetric
   */
  public ResidentMatrix gram() {
    return adopt(NativeOperations.gram(handle));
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
   * Moves the storage to another device, where what is written to it, and its results, are then
   * computed. Without a GPU this does nothing.
   *
   * @param device an index in the context's device list, from 0
   * @throws IllegalStateException if it is leased on another device
   */
  public void moveToDevice(int device) {
    NativeMatrix.moveTo(handle, device);
  }

  /**
   * Brings the matrix to its device, and holds it there. Without a GPU it is held on the host,
   * where operations then run.
   *
   * @param access what the lease is for
   * @return the lease, which the caller should close
   * @throws IllegalStateException if another lease excludes this one
   */
  public Lease leaseOnDevice(Lease.Access access) {
    return new Lease(context, NativeMatrix.lease(handle, false, Lease.Access.writes(access)));
  }

  /**
   * Brings the matrix to the host, and holds it there, so that reads and {@code writeRows} are
   * plain memory copies. While it is leased there for writing, an operation that changes it runs on
   * the CPU, or throws under {@link Backend#GPU}.
   *
   * @param access what the lease is for
   * @return the lease, which the caller should close
   * @throws IllegalStateException if another lease excludes this one
   */
  public Lease leaseOnHost(Lease.Access access) {
    return new Lease(context, NativeMatrix.lease(handle, true, Lease.Access.writes(access)));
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
      String shape = rows() + " x " + columns() + ", " + precision();
      return "ResidentMatrix[" + shape + locations() + "]";
    } catch (IllegalStateException closed) {
      return "ResidentMatrix[closed]";
    }
  }

  private Locations locations() {
    return new Locations(NativeMatrix.locations(handle));
  }
}
