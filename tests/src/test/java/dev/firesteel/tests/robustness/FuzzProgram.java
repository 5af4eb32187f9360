package dev.firesteel.tests.robustness;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.ComputeContext;
import dev.firesteel.tests.robustness.fuzz.Fuzzer;
import dev.firesteel.tests.support.ChildJvm;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.List;
import java.util.Random;

/**
 * For a child JVM: fuzzes in rounds, and after each checks for leaks and for right answers. It
 * takes a seed, a number of calls, and a file in which the latest call outlasts a crash.
 */
final class FuzzProgram {
  private static final int ROUNDS = 12;
  private static final long CALLS_THAT_LOAD_KERNELS = 250_000;
  private static final int NOTE_BYTES = 1 << 14;
  private static final long MOST_SPIKE_MEBIBYTES = 512;

  /** No quicker call can have touched that much memory. */
  private static final long SLOW_NANOS = 20_000_000;

  private FuzzProgram() {}

  public static void main(String[] args) throws IOException, ClassNotFoundException {
    Watchdog.start();
    long seed = Long.parseLong(args[0]);
    long calls = Long.parseLong(args[1]);
    Random random = new Random(seed);
    Footprints footprints = new Footprints(calls >= 3 * CALLS_THAT_LOAD_KERNELS);
    try (RandomAccessFile file = new RandomAccessFile(args[2], "rw")) {
      ByteBuffer note = file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, NOTE_BYTES);
      try (Fuzzer fuzzer = new Fuzzer(ChildJvm.JAR, seed, next -> announce(note, next))) {
        for (int round = 0; round < ROUNDS; round++) {
          fuzzer.run((calls + round) / ROUNDS);
          List<ComputeContext> contexts = fuzzer.closeWhatWasMade();
          footprints.take(contexts);
          for (ComputeContext context : contexts) {
            Chores.in(context, 40).forEach(chore -> chore.accept(random));
          }
        }
        System.out.println(fuzzer + "\n" + footprints);
        assertEquals("", String.join("\n", fuzzer.faults()));
      }
    }
    footprints.assertFlat();
  }

  private static void announce(ByteBuffer note, String next) {
    if (Watchdog.noteProgress() > SLOW_NANOS) {
      long spike = Footprints.mebibytesBelowPeak();
      assertTrue(spike < MOST_SPIKE_MEBIBYTES, "a call took " + spike + " MiB, far over its limit");
    }
    byte[] bytes = next.getBytes(UTF_8);
    note.clear().put(bytes, 0, Math.min(bytes.length, NOTE_BYTES - 1)).put((byte) 0);
  }
}
