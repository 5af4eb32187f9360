package dev.firesteel.tests.robustness;

import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.Resources;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Steers failing_cuda.c from inside the JVM that it is in. */
final class FailingCuda {
  /** What a failing call reports. */
  enum Failure {
    /** An error that leaves the device usable. */
    FAULT(Map.of("cublas", 13, "cusparse", 6, "cusolver", 6, "cudnn", 5000), 999),
    SHORTAGE(Map.of("cublas", 3, "cusparse", 2, "cusolver", 2, "cudnn", 4004), 2);

    private final Map<String, Integer> ofLibraries;
    private final int ofDriver;

    Failure(Map<String, Integer> ofLibraries, int ofDriver) {
      this.ofLibraries = ofLibraries;
      this.ofDriver = ofDriver;
    }

    int status(String function) {
      return ofLibraries.getOrDefault(function.split("[A-Z]")[0], ofDriver);
    }
  }

  private static final String BOARD = "FAILING_CUDA_BOARD";

  // The layouts of Board and Function.
  private static final int COUNTDOWN = 0;
  private static final int FAILED = 8;
  private static final int COUNT = 16;
  private static final int FUNCTIONS = 24;
  private static final int NAME_BYTES = 64;
  private static final int STATUS = NAME_BYTES;
  private static final int RUNS_FIRST = STATUS + 8;
  private static final int SUCCESSES = RUNS_FIRST + 8;
  private static final int FUNCTION_BYTES = SUCCESSES + 8;
  private static final int BOARD_BYTES = 32 << 10;

  /**
   * Calls that free something or name an error cannot be made up for. Those that poll or compile
   * differ in number from run to run.
   */
  private static final Pattern SPARED =
      Pattern.compile("Free|Destroy|Unload|Unregister|Release|Current|Error|Name|Query|^nvrtc");

  /** The calls that make each kind of object, and those that end one. */
  private static final Map<String, String> ENDS =
      Map.ofEntries(
          Map.entry("cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRelease"),
          Map.entry("cuCtxPushCurrent", "cuCtxPopCurrent"),
          Map.entry("cuMemAlloc", "cuMemFree_"),
          Map.entry("cuMemHostAlloc", "cuMemFreeHost"),
          Map.entry("cuMemHostRegister", "cuMemHostUnregister"),
          Map.entry("cuStreamCreate", "cuStreamDestroy"),
          Map.entry("cuEventCreate", "cuEventDestroy"),
          Map.entry("cuArray3DCreate", "cuArrayDestroy"),
          Map.entry("cuTexObjectCreate", "cuTexObjectDestroy"),
          Map.entry("cuModuleLoad", "cuModuleUnload"),
          Map.entry("cublasCreate", "cublasDestroy"),
          Map.entry("cusparseCreate", "cusparseDestroy"),
          Map.entry("cusolverDnCreate", "cusolverDnDestroy"),
          Map.entry("cudnnCreate", "cudnnDestroy"),
          Map.entry("nvrtcCreate", "nvrtcDestroy"));

  private final ByteBuffer board;

  FailingCuda() throws IOException {
    Path path = Path.of(System.getenv(BOARD));
    try (FileChannel file =
        FileChannel.open(path, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
      board = file.map(FileChannel.MapMode.READ_WRITE, 0, BOARD_BYTES);
    }
    board.order(ByteOrder.nativeOrder());
  }

  /** Puts the library into a JVM that has not started. Its files go in a folder of their own. */
  static ChildJvm install(ChildJvm jvm, Path folder) throws IOException {
    return jvm.variable("LD_AUDIT", Resources.copy("failing_cuda.so", folder.resolve("audit.so")))
        .variable(BOARD, Files.write(folder.resolve("board"), new byte[BOARD_BYTES]));
  }

  /** Of the loaded functions that match a pattern, makes the nth call from now fail, from 1. */
  void arm(String functions, int nth, Failure failure) {
    for (int function = 0; function < board.getLong(COUNT); function++) {
      String name = name(function);
      boolean takesTurns = name.matches(functions) && !SPARED.matcher(name).find();
      board.putLong(at(function) + STATUS, takesTurns ? failure.status(name) : 0);
      // A real wait fails only once nothing is running.
      board.putLong(at(function) + RUNS_FIRST, name.contains("Synchronize") ? 1 : 0);
    }
    board.putLong(FAILED, -1).putLong(COUNTDOWN, nth);
  }

  /** The functions that have been called, and can be made to fail. */
  List<String> functions() {
    return IntStream.range(0, (int) board.getLong(COUNT))
        .filter(function -> board.getLong(at(function) + SUCCESSES) > 0)
        .mapToObj(this::name)
        .filter(name -> !SPARED.matcher(name).find())
        .collect(Collectors.toList());
  }

  /** Returns the function that failed, or null if there were too few calls. */
  String disarm() {
    int failed = (int) board.putLong(COUNTDOWN, 0).getLong(FAILED);
    return failed < 0 ? null : name(failed);
  }

  /** How many objects have been made and not ended, by the call that makes them. */
  Map<String, Long> live() {
    Map<String, Long> live = new TreeMap<>();
    ENDS.forEach((make, end) -> live.put(make, successes(make) - successes(end)));
    return live;
  }

  private long successes(String prefix) {
    long sum = 0;
    for (int function = 0; function < board.getLong(COUNT); function++) {
      sum += name(function).startsWith(prefix) ? board.getLong(at(function) + SUCCESSES) : 0;
    }
    return sum;
  }

  private String name(int function) {
    byte[] name = new byte[NAME_BYTES];
    board.duplicate().position(at(function)).get(name);
    return new String(name, StandardCharsets.US_ASCII).trim();
  }

  private static int at(int function) {
    return FUNCTIONS + function * FUNCTION_BYTES;
  }
}
