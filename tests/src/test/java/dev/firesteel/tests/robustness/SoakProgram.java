package dev.firesteel.tests.robustness;

import dev.firesteel.ComputeContext;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Consumer;

/**
 * For a child JVM: many threads do chores while others make garbage. It takes the seconds to watch
 * memory for, and how to end, which it does with all of them at work: "exit" or "return".
 */
final class SoakProgram {
  private static final int WORKERS = 64;
  private static final int ALLOCATORS = 2;
  private static final int READINGS = 9;
  private static final int LONGEST_SIDE = 200;

  private final ComputeContext own = ComputeContext.builder().threads(4).build();
  private final List<Consumer<Random>> chores = new ArrayList<>();
  private final CountDownLatch warm = new CountDownLatch(WORKERS);
  private final LongAdder done = new LongAdder();
  private final LongAdder garbageMebibytes = new LongAdder();

  /** Workers share it. Whoever takes it alone finds no chore under way. */
  private final ReadWriteLock floor = new ReentrantReadWriteLock(true);

  private SoakProgram() {
    chores.addAll(Chores.in(own, LONGEST_SIDE));
    chores.addAll(Chores.in(ComputeContext.shared(), LONGEST_SIDE));
  }

  public static void main(String[] args) throws InterruptedException {
    Watchdog.start();
    new SoakProgram().run(Long.parseLong(args[0]));
    System.out.println("leaving with work in flight");
    if (args[1].equals("exit")) {
      System.exit(0);
    }
  }

  private void run(long seconds) throws InterruptedException {
    for (int worker = 0; worker < WORKERS; worker++) {
      Random random = new Random(worker);
      Watchdog.startDaemon("worker " + worker, () -> work(random));
    }
    for (int allocator = 0; allocator < ALLOCATORS; allocator++) {
      Watchdog.startDaemon("allocator", this::makeGarbage);
    }
    if (seconds > 0) {
      warm.await();
      watchMemory(seconds);
    }
    for (long enough = done.sum() + 2 * WORKERS; done.sum() < enough; ) {
      Watchdog.sleep(5);
    }
  }

  private void watchMemory(long seconds) {
    Footprints footprints = new Footprints(true);
    for (int reading = 0; reading < READINGS; reading++) {
      for (int slice = 0; slice < seconds; slice++) {
        Watchdog.sleep(1000 / READINGS);
      }
      floor.writeLock().lock();
      try {
        footprints.take(List.of(own, ComputeContext.shared()));
      } finally {
        floor.writeLock().unlock();
      }
    }
    System.out.printf(
        "%d checked jobs on %d threads in %d s, beside %d MiB of garbage%n%s%n",
        done.sum(), WORKERS, seconds, garbageMebibytes.sum(), footprints);
    footprints.assertFlat();
  }

  private void work(Random random) {
    int first = random.nextInt(chores.size());
    for (long turn = 1; ; turn++) {
      floor.readLock().lock();
      try {
        chores.get((int) ((first + turn) % chores.size())).accept(random);
        if (random.nextInt(200) == 0) {
          useAContextOfItsOwn(random);
        }
      } finally {
        floor.readLock().unlock();
      }
      done.increment();
      Watchdog.noteProgress();
      if (turn == chores.size()) {
        warm.countDown();
      }
    }
  }

  private static void useAContextOfItsOwn(Random random) {
    try (ComputeContext context = ComputeContext.builder().hostMemoryLimit(16 << 20).build()) {
      List<Consumer<Random>> chores = Chores.in(context, LONGEST_SIDE);
      chores.get(random.nextInt(chores.size())).accept(random);
    }
  }

  private void makeGarbage() {
    Object[] recent = new Object[16];
    for (int turn = 0; ; turn = (turn + 1) % recent.length) {
      recent[turn] = turn % 2 == 0 ? new byte[1 << 20] : new byte[256][4096];
      garbageMebibytes.increment();
      Watchdog.sleep(1);
    }
  }
}
