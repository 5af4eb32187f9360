package dev.firesteel.tests.cuda;

import static dev.firesteel.cuda.ElementType.BYTE;
import static dev.firesteel.cuda.ElementType.DOUBLE;
import static dev.firesteel.cuda.ElementType.FLOAT;
import static dev.firesteel.cuda.ElementType.INT;
import static dev.firesteel.cuda.ElementType.LONG;
import static dev.firesteel.cuda.ElementType.SHORT;
import static dev.firesteel.tests.support.Checks.assertContains;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static dev.firesteel.tests.support.Checks.resident;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.MemoryExhaustedException;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.cuda.CudaBuffer;
import dev.firesteel.cuda.Gpu;
import dev.firesteel.cuda.Slice;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.Threads;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

class CudaBufferTest extends GpuFixture {
  @Test
  void copiesGoInEveryDirectionAtAnyOffset() {
    int size = 300_000;
    List<CudaBuffer<byte[]>> buffers = new ArrayList<>(everyKind(size));
    buffers.addAll(everyKind(size));
    byte[][] models = new byte[buffers.size()][size];
    List<Runnable> checks = new ArrayList<>();
    Gate gate = new Gate(gpu);
    for (int step = 0; step < 600; step++) {
      // Some steps find the stream idle, and others far behind.
      if (step % 60 == 20) {
        gate.hold(stream);
      } else if (step % 60 == 50) {
        gate.open();
      }
      int length = random.nextInt(new int[] {3, 300, 200_000}[random.nextInt(3)]);
      int source = random.nextInt(size - length);
      int target = random.nextInt(size - length);
      int one = random.nextInt(buffers.size());
      int other = (one + 1 + random.nextInt(buffers.size() - 1)) % buffers.size();
      Slice<byte[]> to = buffers.get(other).range(target, target + length);
      byte[] array = bytes(size);
      if (step % 4 == 0) {
        stream.upload(array, source, to);
        System.arraycopy(array, source, models[other], target, length);
        Arrays.fill(array, (byte) 0);
      } else if (step % 4 == 1) {
        byte[] expected = array.clone();
        System.arraycopy(models[other], target, expected, source, length);
        stream.download(to, array, source);
        checks.add(() -> assertArrayEquals(expected, array));
      } else {
        stream.copy(buffers.get(one).range(source, source + length), to);
        System.arraycopy(models[one], source, models[other], target, length);
      }
    }
    stream.synchronize();
    checks.forEach(Runnable::run);
    for (int i = 0; i < models.length; i++) {
      assertArrayEquals(models[i], buffers.get(i).toArray());
    }
  }

  @Test
  void copiesLargerThanASlotArriveWhole() {
    int size = 40_000_003;
    List<CudaBuffer<byte[]>> buffers = everyKind(size);
    byte[] values = bytes(size + 1);
    buffers.get(0).write(values, 1);
    stream.copy(buffers.get(0), buffers.get(1));
    stream.copy(buffers.get(1), buffers.get(3));
    stream.copy(buffers.get(3), buffers.get(2));
    assertArrayEquals(
        Arrays.copyOfRange(values, 1, size + 1),
        stream.download(buffers.get(2), new byte[size]).join());
    assertArrayEquals(Arrays.copyOfRange(values, 1, size + 1), buffers.get(3).toArray());
  }

  @Test
  void fillsAndArraysOfEveryTypeTakeAnyAlignment() {
    for (CudaBuffer<byte[]> buffer : everyKind(40_000)) {
      ByteBuffer model = ByteBuffer.allocate(40_000).order(ByteOrder.LITTLE_ENDIAN);
      for (int step = 0; step < 100; step++) {
        int start = random.nextInt(1000);
        int end = start + 8 * random.nextInt(step % 2 == 0 ? 5 : 4000);
        Slice<byte[]> part = buffer.range(start, end);
        long value = step % 7 == 0 ? -1 : random.nextLong();
        int type = random.nextInt(6);
        List<Runnable> fills =
            List.of(
                () -> stream.fill(part, (byte) value),
                () -> stream.fill(part.as(SHORT), value & 0xFFFF),
                () -> stream.fill(part.as(INT), (int) value),
                () -> stream.fill(part.as(LONG), value),
                () -> stream.fill(part.as(FLOAT), value / 7.0),
                () -> stream.fill(part.as(DOUBLE), value));
        List<Runnable> puts =
            List.of(
                () -> model.put((byte) value),
                () -> model.putShort((short) value),
                () -> model.putInt((int) value),
                () -> model.putLong(value),
                () -> model.putFloat((float) (value / 7.0)),
                () -> model.putDouble(value));
        fills.get(type).run();
        for (model.position(start); model.position() < end; ) {
          puts.get(type).run();
        }
        assertArrayEquals(model.array(), buffer.toArray());
      }
      Slice<byte[]> odd = buffer.range(5, 21);
      odd.as(DOUBLE).write(new double[] {9, -0.0, 1}, 1);
      assertArrayEquals(new long[] {Long.MIN_VALUE, 0x3FF0L << 48}, odd.as(LONG).toArray());
      stream.upload(new short[] {1, 2}, odd.as(SHORT).range(2, 4));
      assertArrayEquals(
          new int[] {7, 0x20001},
          stream.download(odd.as(INT).range(1, 2), new int[] {7, 7}, 1).join());
    }
  }

  @Test
  void aBufferIsZerosEvenInMemoryThatWasUsed() {
    for (int round = 0; round < 2; round++) {
      for (CudaBuffer<byte[]> buffer : everyKind(5000)) {
        assertArrayEquals(new byte[5000], buffer.toArray());
        buffer.write(bytes(5000));
        buffer.close();
      }
    }
    assertEquals(0, gpu.managedBuffer(INT, 0).toArray().length);
  }

  @Test
  void aLockedByteBufferSharesItsBytesAndStaysAlive() {
    ByteBuffer bytes = ByteBuffer.allocateDirect(100).put(10, (byte) 7).position(10).limit(20);
    CudaBuffer<byte[]> locked = gpu.pageLock(bytes);
    stream.copy(locked.range(0, 1), locked.range(9, 10));
    stream.synchronize();
    assertEquals(
        List.of(7, 10, 10), List.of((int) bytes.get(19), bytes.position(), (int) locked.length()));
    assertRefused("buffer overlaps memory that is page-locked already", () -> gpu.pageLock(bytes));
    gpu.pageLock(bytes.duplicate().clear().position(20)).close();

    stream.fill(locked, 3);
    locked.close();
    assertEquals(3, bytes.get(10));
    gpu.pageLock(bytes).close();

    CudaBuffer<byte[]> orphan = gpu.pageLock(ByteBuffer.allocateDirect(64 << 20));
    System.gc();
    orphan.range(0, 2).write(new byte[] {1, 2});
    assertRefused("buffer is on the Java heap", () -> gpu.pageLock(ByteBuffer.allocate(1)));
    assertRefused("buffer is read-only", () -> gpu.pageLock(bytes.asReadOnlyBuffer()));
    assertRefused("buffer has no bytes", () -> gpu.pageLock(ByteBuffer.allocateDirect(0)));
  }

  @Test
  @SuppressWarnings({"unchecked", "rawtypes"})
  void whatIsOutOfRangeIsRefusedAndChangesNothing() {
    CudaBuffer<int[]> ten = gpu.deviceBuffer(INT, 10);
    int[] ones = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    assertRefused("from 3 to 11 is no range of 10 elements", () -> ten.range(3, 11));
    assertRefused("from -1 to 2", () -> ten.range(-1, 2));
    assertRefused("from 0 to 3 is no range of 2", () -> ten.range(1, 3).range(0, 3));
    assertRefused("12 bytes are no whole number of doubles", () -> ten.range(0, 3).as(DOUBLE));
    assertRefused("array has length 11, but the slice has 10", () -> ten.write(ones));
    assertRefused(
        "array has length 11, so it has no 10 elements from offset 2",
        () -> stream.upload(ones, 2, ten));
    assertRefused(
        "array has length 11, so it has no 10 elements from offset -1",
        () -> stream.download(ten, ones, -1));
    assertRefused("array has length 11, so", () -> ten.read(ones, Integer.MAX_VALUE));
    assertRefused("array is null", () -> ten.read(null));
    assertRefused(
        "array is a byte[], but the elements are of type int",
        () -> ((Slice) ten).read(new byte[10]));
    assertRefused(
        "from has 4 ints, but to has 5 ints", () -> stream.copy(ten.range(0, 4), ten.range(5, 10)));
    assertRefused(
        "from has 10 floats, but to has 10 ints", () -> stream.copy((Slice) ten.as(FLOAT), ten));
    assertRefused("from and to overlap", () -> stream.copy(ten.range(0, 5), ten.range(4, 9)));
    assertRefused(
        "value is 4294967296, which does not fit in type int", () -> stream.fill(ten, 1L << 32));
    assertRefused("value is 1.5, but the elements are of type int", () -> stream.fill(ten, 1.5));
    assertRefused("length is -1", () -> gpu.deviceBuffer(INT, -1));
    assertRefused(
        "length is 9223372036854775807, which is too large",
        () -> gpu.managedBuffer(INT, Long.MAX_VALUE));
    try (ComputeContext other = Checks.on(Backend.GPU).build()) {
      assertRefused(
          "to belongs to another ComputeContext", () -> Gpu.of(other).stream().fill(ten, 1));
    }
    assertArrayEquals(new int[10], ten.toArray());
  }

  @Test
  void anyUseOfAClosedBufferOrItsSlicesThrows() {
    CudaBuffer<byte[]> open = gpu.deviceBuffer(BYTE, 4);
    for (CudaBuffer<byte[]> buffer : everyKind(8)) {
      Slice<byte[]> slice = buffer.range(0, 4);
      buffer.close();
      buffer.close();
      assertClosed(
          "CudaBuffer",
          buffer::length,
          slice::toArray,
          () -> slice.as(INT),
          () -> slice.range(0, 1),
          () -> slice.write(new byte[4]),
          () -> stream.fill(slice, 0),
          () -> stream.copy(slice, open),
          () -> stream.copy(open, slice),
          () -> stream.upload(new byte[4], slice),
          () -> stream.download(slice, new byte[4]));
    }
  }

  @Test
  void aBufferThatIsClosedWithWorkInFlightIsFreedAfterIt() {
    Gate gate = new Gate(gpu);
    CudaBuffer<byte[]> result = gpu.deviceBuffer(BYTE, 1 << 20);
    byte[] values = bytes(1 << 20);
    for (CudaBuffer<byte[]> buffer : everyKind(1 << 20).subList(0, 3)) {
      buffer.write(values);
      gate.hold(stream);
      stream.fill(result, 0);
      stream.copy(buffer, result);
      long before = resident(context);
      buffer.close();
      assertEquals(before, resident(context));
      try (CudaBuffer<byte[]> next = gpu.deviceBuffer(BYTE, 1 << 20)) {
        next.write(bytes(1 << 20));
      }
      gate.open();
      stream.synchronize();
      assertEquals(before - (1 << 20), resident(context));
      assertArrayEquals(values, result.toArray());
    }
  }

  @Test
  void closingALockedByteBufferWaitsForOtherThreadsCalls() {
    ByteBuffer bytes = ByteBuffer.allocateDirect(32 << 20);
    byte[] ones = new byte[bytes.capacity()];
    Arrays.fill(ones, (byte) 1);
    for (int round = 0; round < 5; round++) {
      CudaBuffer<byte[]> locked = gpu.pageLock(bytes);
      Semaphore writing = new Semaphore(0);
      Threads.inParallel(
          2,
          thread -> {
            if (thread == 0) {
              writing.acquireUninterruptibly(2);
              locked.close();
              bytes.put(ones.length - 1, (byte) 2);
              gpu.pageLock(bytes).close();
              return;
            }
            assertClosed(
                "CudaBuffer",
                () -> {
                  while (true) {
                    writing.release();
                    locked.write(ones);
                  }
                });
          });
      assertEquals(2, bytes.get(ones.length - 1));
    }
  }

  @Test
  void aBufferWaitsForTheMemoryThatADownloadPassesThrough() {
    open(Checks.on(Backend.GPU).deviceMemoryLimit(100 << 20));
    byte[] values = bytes(35 << 20);
    CudaBuffer<byte[]> first = gpu.deviceBuffer(BYTE, values.length);
    first.write(values);
    Gate gate = new Gate(gpu).hold(stream);
    CompletableFuture<byte[]> download = stream.download(first, new byte[values.length]);
    CompletableFuture.runAsync(
        gate::release, CompletableFuture.delayedExecutor(1, TimeUnit.SECONDS));
    assertEquals(values.length, gpu.deviceBuffer(BYTE, values.length).length());
    assertArrayEquals(values, download.join());
    gate.open();
  }

  @Test
  void buffersCountAgainstTheLimitsAndMatricesGiveWay() {
    open(Checks.on(Backend.GPU).deviceMemoryLimit(64 << 20).hostMemoryLimit(256 << 20));
    ResidentMatrix matrix = context.zeros(1024, 5 << 10, Precision.F64).fill(2);
    CudaBuffer<byte[]> managed = gpu.managedBuffer(BYTE, 40 << 20);
    assertFalse(matrix.isOnDevice());
    assertEquals(40 << 20, context.stats().residentDeviceBytes());
    for (Executable tooMuch :
        List.<Executable>of(
            () -> gpu.deviceBuffer(BYTE, 30 << 20),
            () -> gpu.managedBuffer(BYTE, 30 << 20),
            matrix::sum)) {
      assertContains(
          assertThrows(MemoryExhaustedException.class, tooMuch).getMessage(),
          "deviceMemoryLimit is 67108864",
          "41943040 by buffers");
    }

    // With no room to pass through, these copies wait, and products of arrays take smaller tiles.
    byte[] values = bytes(40 << 20);
    stream.fill(managed, 1);
    stream.upload(values, managed);
    assertArrayEquals(values, stream.download(managed, new byte[values.length]).join());
    assertEquals(
        4_000_000,
        context
            .blas()
            .multiply(2000, 2000, 2000, new double[4_000_000], new double[4_000_000])
            .length);

    stream.fill(managed, 2);
    managed.close();
    assertEquals(2, matrix.mean());
    for (int forgotten = 0; forgotten < 3; forgotten++) {
      gpu.deviceBuffer(BYTE, 50 << 20);
    }
    assertTrue(context.stats().deviceBytes() <= 64 << 20);

    long before = context.stats().pageLockedBytes();
    try (CudaBuffer<int[]> locked = gpu.pageLockedBuffer(INT, 1000)) {
      assertEquals(before + 4 * locked.length(), context.stats().pageLockedBytes());
    }
    assertContains(
        assertThrows(MemoryExhaustedException.class, () -> gpu.pageLockedBuffer(BYTE, 200 << 20))
            .getMessage(),
        "hostMemoryLimit is 268435456");
  }

  @Test
  void managedMemoryNeverExceedsWhatTheCardHasFree() {
    open(Checks.on(Backend.GPU).deviceMemoryLimit(1L << 50));
    assertThrows(
        MemoryExhaustedException.class, () -> gpu.managedBuffer(BYTE, gpu.device().memory() + 1));
  }

  @Test
  void aBufferCanHaveMoreElementsThanAnInt() {
    long length = (1L << 32) + 8;
    CudaBuffer<byte[]> huge = gpu.deviceBuffer(BYTE, length);
    stream.fill(huge.range(1, length - 1).as(SHORT), 0x0201);
    assertArrayEquals(new byte[] {1, 2, 0}, huge.range(length - 3, length).toArray());
    assertRefused("4294967304 elements do not fit in a Java array", huge::toArray);
  }
}
