package dev.firesteel.tests.cuda;

import static dev.firesteel.cuda.ElementType.INT;
import static dev.firesteel.cuda.ElementType.LONG;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.cuda.CudaBuffer;
import dev.firesteel.cuda.CudaEvent;
import dev.firesteel.cuda.CudaStream;
import dev.firesteel.cuda.Device;
import dev.firesteel.cuda.Gpu;
import dev.firesteel.cuda.Grid;
import dev.firesteel.cuda.Kernel;
import dev.firesteel.tests.support.Checks;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class CudaStreamTest extends GpuFixture {
  private static <T> T soon(CompletableFuture<T> future) {
    return future.orTimeout(20, TimeUnit.SECONDS).join();
  }

  @Test
  void aStreamHasThePriorityThatItAskedFor() {
    int highest = gpu.highestPriority();
    assertTrue(highest > 0);
    assertEquals(
        List.of(0, 1, highest),
        List.of(stream.priority(), gpu.stream(1).priority(), gpu.stream(highest).priority()));
    assertRefused("priority is -1, but this GPU has 0 to " + highest, () -> gpu.stream(-1));
    assertRefused("priority is " + (highest + 1), () -> gpu.stream(highest + 1));
  }

  @Test
  void nothingIsDoneBeforeItsWorkAndOtherStreamsGoOn() {
    CudaStream follower = gpu.stream();
    CudaStream free = gpu.stream();
    CudaBuffer<int[]> first = gpu.deviceBuffer(INT, 1);
    CudaBuffer<int[]> second = gpu.deviceBuffer(INT, 1);
    CudaEvent start = stream.record();
    Gate gate = new Gate(gpu).hold(stream);
    stream.fill(first, 5);
    CudaEvent filled = stream.record();
    CompletableFuture<Void> done = filled.completion();
    follower.waitFor(filled);
    CompletableFuture<int[]> seen = follower.download(first, new int[1]);

    // An earlier event is not stuck behind a later one that was watched first.
    soon(start.completion());
    free.fill(second, 6);
    assertArrayEquals(new int[] {6}, soon(free.download(second, new int[1])));
    assertTrue(free.isDone() && start.isDone());
    assertFalse(
        stream.isDone() || filled.isDone() || done.isDone() || follower.isDone() || seen.isDone());

    gate.open();
    filled.synchronize();
    assertTrue(stream.isDone() && filled.isDone());
    soon(done);
    assertArrayEquals(new int[] {5}, soon(seen));
  }

  @Test
  void eventsMeasureTheTimeBetweenThem() throws InterruptedException {
    Gate gate = new Gate(gpu);
    long before = System.nanoTime();
    CudaEvent start = stream.record();
    start.synchronize();
    gate.hold(stream);
    CudaEvent end = stream.record();
    Thread.sleep(50);
    gate.open();
    Duration took = end.elapsedSince(start);
    assertTrue(
        took.toMillis() >= 49 && took.toNanos() <= 1.01 * (System.nanoTime() - before),
        took::toString);
    assertEquals(took.negated().toMillis(), start.elapsedSince(end).toMillis(), 1);
  }

  @Test
  void aDownloadIsPartOfItsStreamsWork() {
    CudaStream other = gpu.stream();
    CudaBuffer<long[]> from = gpu.deviceBuffer(LONG, 1 << 20);
    CudaBuffer<long[]> to = gpu.deviceBuffer(LONG, 1 << 20);
    long[] array = new long[1 << 20];
    List<Runnable> waits =
        List.of(
            stream::synchronize,
            () -> stream.record().synchronize(),
            () -> soon(stream.completion()),
            () -> {
              while (!stream.isDone()) {
                Thread.onSpinWait();
              }
            },
            () -> {
              other.waitFor(stream.record());
              other.upload(array, to);
              assertArrayEquals(array, to.toArray());
            });
    for (int round = 1; round <= 25; round++) {
      stream.fill(from, round);
      stream.download(from, array).cancel(true);
      stream.fill(from, -1);
      waits.get(round % waits.size()).run();
      assertEquals(round, array[array.length - 1]);
    }
  }

  @Test
  void aStageOfAFutureMayWaitForTheSameStream() {
    CudaBuffer<int[]> buffer = gpu.deviceBuffer(INT, 1);
    Gate gate = new Gate(gpu).hold(stream);
    CompletableFuture<int[]> chained =
        stream
            .completion()
            .thenApply(
                nothing -> {
                  stream.fill(buffer, 4);
                  return stream.download(buffer, new int[1]).join();
                });
    gate.open();
    assertArrayEquals(new int[] {4}, soon(chained));
  }

  @Test
  void closingAStreamOrAnEventStopsItsUseButNotItsWork() {
    CudaStream other = gpu.stream();
    CudaBuffer<int[]> buffer = gpu.deviceBuffer(INT, 1);
    Kernel set = gpu.compile("__global__ void set(int* at) { *at = 9; }", "set");
    Gate gate = new Gate(gpu).hold(stream);
    stream.launch(set, Grid.of(1, 1), buffer);
    CudaEvent event = stream.record();
    List<CompletableFuture<?>> futures =
        List.of(event.completion(), stream.download(buffer, new int[1]));
    event.close();
    stream.close();
    set.close();
    assertClosed(
        "CudaEvent",
        event::isDone,
        event::synchronize,
        event::completion,
        () -> other.waitFor(event),
        () -> other.record().elapsedSince(event));
    assertClosed(
        "CudaStream",
        stream::isDone,
        stream::synchronize,
        stream::record,
        stream::completion,
        stream::priority,
        () -> stream.fill(buffer, 0),
        () -> stream.waitFor(other.record()),
        () -> stream.download(buffer, new int[1]));
    assertClosed("Kernel", () -> other.launch(set, Grid.of(1, 1), buffer));
    gate.open();
    assertArrayEquals(new int[] {9}, buffer.toArray());
    futures.forEach(CudaStreamTest::soon);
  }

  @Test
  void closingTheContextWaitsForWorkAndFailsItsFutures() {
    CudaBuffer<int[]> buffer = gpu.deviceBuffer(INT, 1);
    Gate gate = new Gate(gpu).hold(stream);
    CudaEvent event = stream.record();
    CompletableFuture<Void> pending = event.completion();
    CompletableFuture<Void> closing = CompletableFuture.runAsync(context::close);
    assertEquals(
        "the ComputeContext is closed",
        assertThrows(CompletionException.class, () -> soon(pending)).getCause().getMessage());
    assertFalse(closing.isDone());
    gate.release();
    soon(closing);
    assertClosed(
        "ComputeContext",
        gpu::stream,
        gpu::freeMemory,
        () -> gpu.deviceBuffer(INT, 1),
        () -> Gpu.of(context));
    assertClosed("CudaStream", stream::synchronize);
    assertClosed("CudaEvent", event::isDone);
    assertClosed("CudaBuffer", buffer::toArray);
  }

  @Test
  void threadsShareStreamsAndLeaveNothingBehind() {
    CudaStream[] streams = {stream, gpu.stream(), gpu.stream(1)};
    IntStream.range(0, 3000)
        .parallel()
        .forEach(
            task -> {
              int[] values = new int[1 + task * 37 % 40_000];
              Arrays.fill(values, task);
              CudaStream one = streams[task % 3];
              CompletableFuture<int[]> back;
              try (CudaStream other = gpu.stream();
                  CudaBuffer<int[]> from = gpu.deviceBuffer(INT, values.length);
                  CudaBuffer<int[]> to = gpu.deviceBuffer(INT, values.length)) {
                one.upload(values, from);
                try (CudaEvent uploaded = one.record()) {
                  other.waitFor(uploaded);
                }
                other.copy(from, to);
                back =
                    task % 2 == 0
                        ? CompletableFuture.completedFuture(to.toArray())
                        : other.download(to, new int[values.length]);
              }
              assertArrayEquals(values, soon(back));
            });
    assertEquals(0, context.stats().residentDeviceBytes());
  }

  @Test
  void twoDevicesShareCopiesAndEventsButNotKernels() {
    open(Checks.on(Backend.GPU).devices(0, Device.list().size() - 1));
    Gpu second = Gpu.of(context, 1);
    CudaBuffer<int[]> here = gpu.deviceBuffer(INT, 2);
    CudaBuffer<int[]> there = second.deviceBuffer(INT, 2);
    stream.upload(new int[] {1, 2}, there);
    CudaStream theirs = second.stream();
    theirs.waitFor(stream.record());
    theirs.copy(there, here);
    assertArrayEquals(new int[] {1, 2}, here.toArray());
    Kernel kernel = gpu.compile("__global__ void k(int*) {}", "k");
    assertRefused(
        "kernel is on device 0, but the stream is on device 1",
        () -> theirs.launch(kernel, Grid.of(1, 1), there));
    assertRefused("argument 1 is on device 1", () -> stream.launch(kernel, Grid.of(1, 1), there));
    assertRefused(
        "start is an event of another GPU", () -> stream.record().elapsedSince(theirs.record()));
    assertRefused("index is 2, but the context's devices are 0 to 1", () -> Gpu.of(context, 2));
  }
}
