package dev.firesteel.internal.loading;

import dev.firesteel.NativeLibraryException;
import dev.firesteel.internal.SettingNames;
import dev.firesteel.internal.jni.Cleaners;
import dev.firesteel.internal.jni.HostJvm;
import dev.firesteel.internal.jni.NativeEnums;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.LinkedHashSet;
import java.util.Set;

/** Unpacks the native library from the jar and loads it. */
public final class NativeLibrary {
  /** The width of each bucket of {@link #pinHistogram}. */
  public static final int PIN_BUCKET_MICROS = 50;

  private static final int MOST_NAMES = 100;

  private static volatile boolean loaded;

  private NativeLibrary() {}

  /** Loads the library unless it is loaded. After a failure, the next call tries again. */
  public static void load() {
    if (!loaded) {
      new Loader().finish();
    }
  }

  /** Begins to load the library, and does not wait. A failure is for {@link #load} to report. */
  public static void startLoading() {
    if (!loaded) {
      new Loader().start();
    }
  }

  /** Counts this process's pins of Java arrays by duration. Most single points' are left out. */
  public static native long[] pinHistogram();

  /** Panics in native code, for the test that this becomes an exception. */
  public static native void panic();

  private static native void register(String sitePackages);

  private static synchronized void loadOnce() {
    if (loaded) {
      return;
    }
    SettingNames.warnOfUnknown();
    String platform = Platform.name();
    String resource =
        "/dev/firesteel/native/" + platform + "/libfiresteel" + Platform.libraryEnding();
    if (NativeLibrary.class.getResource(resource) == null) {
      throw new NativeLibraryException(
          "this jar has no native library for " + platform + ". " + Platform.howToBuild());
    }
    StringBuilder failures = new StringBuilder();
    for (String folder : folders()) {
      try {
        loadThrough(resource, Path.of(folder));
        register(SitePackages.folders());
        NativeEnums.bindAll();
        Cleaners.start();
        loaded = true;
        return;
      } catch (IOException | InvalidPathException | UnsatisfiedLinkError | SecurityException e) {
        failures.append("\n  ").append(folder).append(": ").append(e);
      }
    }
    throw new NativeLibraryException(
        "the native library could not be loaded from any folder. Set firesteel.tmpdir to one that"
            + " is writable and not mounted noexec. Tried:"
            + failures
            + "\nIf the library does not suit this system, as on an older glibc or macOS: "
            + Platform.howToBuild());
  }

  /**
   * Each load gets a file of its own, so JVMs never race for one and each class loader has its own
   * library, as the JVM requires. The system keeps a loaded file alive after it is deleted.
   */
  private static void loadThrough(String resource, Path folder) throws IOException {
    Path file = createPrivateFile(folder.toAbsolutePath());
    try {
      // A channel would have the file open already, but fails on a thread that was interrupted.
      try (InputStream in = NativeLibrary.class.getResourceAsStream(resource);
          OutputStream out = Files.newOutputStream(file, LinkOption.NOFOLLOW_LINKS)) {
        byte[] buffer = new byte[256 << 10];
        int count;
        while ((count = in.readNBytes(buffer, 0, buffer.length)) > 0) {
          out.write(buffer, 0, count);
        }
      }
      System.load(file.toString());
    } finally {
      file.toFile().delete();
    }
  }

  /** The clock names it, since {@link Files#createTempFile} is slow to seed its generator. */
  private static Path createPrivateFile(Path folder) throws IOException {
    for (int attempt = 1; ; attempt++) {
      Path file = folder.resolve("libfiresteel-" + System.nanoTime() + Platform.libraryEnding());
      // The program may exit while another thread unpacks.
      file.toFile().deleteOnExit();
      try {
        return Files.createFile(
            file,
            PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------")));
      } catch (FileAlreadyExistsException taken) {
        if (attempt == MOST_NAMES) {
          throw taken;
        }
      }
    }
  }

  private static Set<String> folders() {
    String[] candidates = {
      HostJvm.getProperty("spark.firesteel.tmpdir"),
      System.getProperty("firesteel.tmpdir"),
      System.getenv("FIRESTEEL_TMPDIR"),
      System.getProperty("java.io.tmpdir"),
      System.getProperty("user.home"),
      System.getProperty("user.dir"),
      "/dev/shm"
    };
    Set<String> folders = new LinkedHashSet<>();
    for (String folder : candidates) {
      if (folder != null && !folder.isBlank()) {
        folders.add(folder);
      }
    }
    return folders;
  }

  /**
   * Loads on a stack of its own. An overflow of the caller's could end the process in the system's
   * loader, or leave a class of the JDK's unusable.
   */
  private static final class Loader extends Thread {
    private static final long STACK_BYTES = 1 << 20;

    private Throwable failure;

    Loader() {
      super(null, null, "firesteel-loader", STACK_BYTES, false);
    }

    @Override
    public void run() {
      try {
        loadOnce();
      } catch (RuntimeException | Error e) {
        failure = e;
      }
    }

    /** Loads, and throws what that threw. An interrupt is kept for later. */
    void finish() {
      start();
      boolean wasInterrupted = false;
      while (isAlive()) {
        try {
          join();
        } catch (InterruptedException e) {
          wasInterrupted = true;
        }
      }
      if (wasInterrupted) {
        Thread.currentThread().interrupt();
      }
      if (failure instanceof Error) {
        throw (Error) failure;
      } else if (failure != null) {
        throw (RuntimeException) failure.fillInStackTrace();
      }
    }
  }
}
