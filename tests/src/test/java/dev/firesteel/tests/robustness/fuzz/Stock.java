package dev.firesteel.tests.robustness.fuzz;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.MatrixScope;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;

/** The contexts in use, and the objects that recent calls made, open and closed. */
final class Stock {
  private static final int KEPT_OF_EACH_CLASS = 12;
  private static final long[] MEMORY_LIMITS = {16 << 20, 2 << 20};

  private final ComputeContext[] contexts = new ComputeContext[MEMORY_LIMITS.length];
  private final Map<Class<?>, List<Object>> recent = new LinkedHashMap<>();
  private final Map<Class<?>, Object> closed = new LinkedHashMap<>();
  private final boolean hasGpu;

  Stock(boolean hasGpu) {
    this.hasGpu = hasGpu;
  }

  /** A roomy context, a cramped one and the shared one. Any that was closed is replaced. */
  List<ComputeContext> contexts() {
    for (int at = 0; at < contexts.length; at++) {
      if (contexts[at] != null && isOpen(contexts[at])) {
        continue;
      } else if (contexts[at] != null) {
        close(contexts[at]);
      }
      ComputeContext.Builder builder =
          ComputeContext.builder()
              .hostMemoryLimit(MEMORY_LIMITS[at])
              .deviceMemoryLimit(MEMORY_LIMITS[at])
              .threads(3 - at)
              .jmx(at == 0);
      // Auto sends so few small calls to a GPU that most of its code would go untried, and first
      // uses of NVIDIA's kernels, which take host memory for good, would outlast any warm-up.
      contexts[at] = (hasGpu && at == 0 ? builder.backend(Backend.GPU) : builder).build();
    }
    return List.of(contexts[0], contexts[1], ComputeContext.shared());
  }

  private static boolean isOpen(ComputeContext context) {
    try {
      context.stats();
      return true;
    } catch (IllegalStateException closed) {
      return false;
    }
  }

  <T> T keep(T object) {
    if (object != null && object.getClass().getName().startsWith("dev.firesteel.")) {
      recent.computeIfAbsent(object.getClass(), type -> new ArrayList<>()).add(object);
    }
    return object;
  }

  /** One of any context, perhaps closed, or null if there is none. */
  <T> T any(Class<T> type, SplittableRandom random) {
    List<Object> found = new ArrayList<>(closed.values());
    found.removeIf(object -> !type.isInstance(object));
    if (found.isEmpty() || random.nextInt(3) > 0) {
      recent.forEach((key, all) -> found.addAll(type.isAssignableFrom(key) ? all : List.of()));
    }
    return found.isEmpty() ? null : type.cast(found.get(random.nextInt(found.size())));
  }

  /** Closes the oldest objects, but leaves a few to the garbage collector. */
  void trim(SplittableRandom random) {
    // An open scope would keep the matrices from the collector.
    Optional.ofNullable(recent.remove(MatrixScope.class))
        .ifPresent(all -> all.forEach(this::close));
    for (List<Object> all : recent.values()) {
      while (all.size() > KEPT_OF_EACH_CLASS) {
        Object oldest = all.remove(0);
        if (random.nextInt(50) > 0) {
          close(oldest);
        }
      }
    }
  }

  /** Closes all but the contexts. */
  void clear() {
    recent.values().forEach(all -> all.forEach(this::close));
    recent.clear();
  }

  void close(Object object) {
    if (object instanceof AutoCloseable) {
      closeNow(object);
      closed.put(object.getClass(), object);
    }
  }

  /** No close may throw, whatever the object's state. */
  static void closeNow(Object object) {
    try {
      ((AutoCloseable) object).close();
    } catch (Exception e) {
      throw new AssertionError("closing a " + object.getClass().getSimpleName() + " threw", e);
    }
  }
}
