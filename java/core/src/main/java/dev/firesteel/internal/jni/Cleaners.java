package dev.firesteel.internal.jni;

import java.lang.ref.Cleaner;
import java.lang.ref.WeakReference;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;

/** Frees what programs forget to close: on one thread as it is collected, or now on request. */
public final class Cleaners {
  private static final Cleaner CLEANER = Cleaner.create();
  private static final Set<Resource> OPEN = ConcurrentHashMap.newKeySet();

  private Cleaners() {}

  /** Starts the cleaner's thread, by having this class initialized. */
  public static void start() {}

  /** Returns what closes the resource. {@code free} must not refer to the owner. */
  public static Runnable register(Object owner, Runnable free) {
    BooleanSupplier quietly =
        () -> {
          free.run();
          return false;
        };
    return register(owner, quietly, null);
  }

  /**
   * Registers a cleaner with an origin. If the owner is forgotten, and {@code free} says that there
   * was still something to free, the origin is logged.
   */
  static Runnable register(Object owner, BooleanSupplier free, Throwable origin) {
    Resource resource = new Resource(owner, free, origin);
    Cleaner.Cleanable cleanable = CLEANER.register(owner, resource::clean);
    OPEN.add(resource);
    return () -> {
      resource.origin = null;
      // The cleaner gives one try. If the stack overflows here, that try is still to come.
      resource.free();
      cleanable.clean();
    };
  }

  /**
   * Asks for one collection, and returns once all that it found is freed. Native code calls this
   * when memory runs out. A cleaner cannot say when it has caught up, so this does its work too.
   */
  static void collect() {
    System.gc();
    for (Resource resource : OPEN) {
      if (resource.get() == null) {
        resource.free();
      }
    }
  }

  private static final class Resource extends WeakReference<Object> {
    private BooleanSupplier free;
    private boolean wasOpen;
    private volatile Throwable origin;

    Resource(Object owner, BooleanSupplier free, Throwable origin) {
      super(owner);
      this.free = free;
      this.origin = origin;
    }

    /** A second caller waits until the first is done. */
    synchronized boolean free() {
      if (free != null) {
        wasOpen = free.getAsBoolean();
        free = null;
      }
      OPEN.remove(this);
      return wasOpen;
    }

    void clean() {
      Throwable leak = origin;
      if (free() && leak != null) {
        System.getLogger("dev.firesteel").log(System.Logger.Level.WARNING, leak.getMessage(), leak);
      }
    }
  }
}
