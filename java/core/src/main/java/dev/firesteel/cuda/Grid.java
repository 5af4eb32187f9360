package dev.firesteel.cuda;

import static dev.firesteel.internal.Arguments.notNegative;

import java.util.Arrays;

/**
 * The shape of a launch: how many blocks, of how many threads, with how much shared memory. A grid
 * with no blocks runs nothing. The limits depend on the kernel, so a launch checks them.
 */
public final class Grid {
  private static final int BLOCKS = 0;
  private static final int THREADS = 3;
  private static final int SHARED_MEMORY = 6;

  /** The blocks along x, y and z, then the threads, then the bytes of shared memory. */
  final long[] numbers;

  private Grid(long... numbers) {
    this.numbers = numbers;
  }

  /**
   * Makes a grid along x.
   *
   * @param blocks how many
   * @param threads in each block
   * @return the grid
   */
  public static Grid of(int blocks, int threads) {
    return of(blocks, 1, 1, threads, 1, 1);
  }

  /**
   * Makes a grid along x and y.
   *
   * @param blocksX {@code gridDim.x}
   * @param blocksY {@code gridDim.y}
   * @param threadsX {@code blockDim.x}
   * @param threadsY {@code blockDim.y}
   * @return the grid
   */
  public static Grid of(int blocksX, int blocksY, int threadsX, int threadsY) {
    return of(blocksX, blocksY, 1, threadsX, threadsY, 1);
  }

  /**
   * Makes a grid along x, y and z.
   *
   * @param blocksX {@code gridDim.x}
   * @param blocksY {@code gridDim.y}
   * @param blocksZ {@code gridDim.z}
   * @param threadsX {@code blockDim.x}
   * @param threadsY {@code blockDim.y}
   * @param threadsZ {@code blockDim.z}
   * @return the grid
   */
  public static Grid of(
      int blocksX, int blocksY, int blocksZ, int threadsX, int threadsY, int threadsZ) {
    Grid grid = new Grid(blocksX, blocksY, blocksZ, threadsX, threadsY, threadsZ, 0);
    if ((blocksX | blocksY | blocksZ) < 0 || Math.min(threadsX, Math.min(threadsY, threadsZ)) < 1) {
      throw new IllegalArgumentException(
          "the grid is "
              + grid
              + ", but blocks must not be negative, and threads must be positive");
    }
    return grid;
  }

  /**
   * Makes the smallest grid along x that has a thread for each element. Its last block may have
   * threads to spare, so the kernel must check its index.
   *
   * @param elements how many threads are needed
   * @param threads in each block
   * @return the grid
   */
  public static Grid covering(long elements, int threads) {
    if (threads < 1 || elements < 0 || elements > (long) Integer.MAX_VALUE * threads) {
      throw new IllegalArgumentException(
          "no grid covers "
              + elements
              + " elements with at most "
              + Integer.MAX_VALUE
              + " blocks of "
              + threads
              + " threads");
    }
    return of((int) ((elements + threads - 1) / threads), threads);
  }

  /**
   * Gives each block memory for the kernel's {@code extern __shared__} array.
   *
   * @param bytes as many as the GPU allows, which may be more than 48 KiB
   * @return a new grid
   */
  public Grid withSharedMemory(int bytes) {
    long[] changed = numbers.clone();
    changed[SHARED_MEMORY] = notNegative(bytes, "bytes");
    return new Grid(changed);
  }

  /**
   * Counts the blocks along x.
   *
   * @return {@code gridDim.x}
   */
  public int blocksX() {
    return (int) numbers[BLOCKS];
  }

  /**
   * Counts the blocks along y.
   *
   * @return {@code gridDim.y}
   */
  public int blocksY() {
    return (int) numbers[BLOCKS + 1];
  }

  /**
   * Counts the blocks along z.
   *
   * @return {@code gridDim.z}
   */
  public int blocksZ() {
    return (int) numbers[BLOCKS + 2];
  }

  /**
   * Counts a block's threads along x.
   *
   * @return {@code blockDim.x}
   */
  public int threadsX() {
    return (int) numbers[THREADS];
  }

  /**
   * Counts a block's threads along y.
   *
   * @return {@code blockDim.y}
   */
  public int threadsY() {
    return (int) numbers[THREADS + 1];
  }

  /**
   * Counts a block's threads along z.
   *
   * @return {@code blockDim.z}
   */
  public int threadsZ() {
    return (int) numbers[THREADS + 2];
  }

  /**
   * Gives the size of each block's {@code extern __shared__} array.
   *
   * @return its bytes
   */
  public int sharedMemory() {
    return (int) numbers[SHARED_MEMORY];
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Grid && Arrays.equals(numbers, ((Grid) other).numbers);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(numbers);
  }

  @Override
  public String toString() {
    return String.format(
        "%s x %s x %s blocks of %s x %s x %s threads and %s shared bytes",
        Arrays.stream(numbers).boxed().toArray());
  }
}
