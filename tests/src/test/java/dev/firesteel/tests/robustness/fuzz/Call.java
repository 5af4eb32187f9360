package dev.firesteel.tests.robustness.fuzz;

import dev.firesteel.ComputeContext;
import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** An entry point and its arguments. */
final class Call {
  private static final int ELEMENTS_SHOWN = 12;
  private static final int LONGEST_TEXT = 200;

  final EntryPoint entry;
  final Object[] arguments;

  Call(EntryPoint entry, Object[] arguments) {
    this.entry = entry;
    this.arguments = arguments;
  }

  /** Returns its result, or null if it was refused as documented. It throws any other outcome. */
  Object perform() throws Throwable {
    Object[] before = copiesOfArrays();
    try {
      Object result = finish(entry.invoke(arguments));
      entry.successes++;
      return result;
    } catch (Throwable thrown) {
      if (!Verdict.isDocumented(thrown, entry)) {
        throw thrown;
      } else if (Verdict.promisesNoWrites(thrown) && !Arrays.deepEquals(before, copiesOfArrays())) {
        throw new AssertionError("the call was refused, but changed an array", thrown);
      }
      return null;
    }
  }

  private static Object finish(Object result) throws Throwable {
    if (result instanceof CompletableFuture) {
      try {
        return ((CompletableFuture<?>) result).join();
      } catch (CompletionException failure) {
        throw failure.getCause();
      }
    } else if (result instanceof ComputeContext) {
      // Its limits may be anything, so it gets only this one small call.
      try (ComputeContext context = (ComputeContext) result) {
        double[] product =
            context.blas().multiply(1, 1, 2, new double[] {2, 3}, new double[] {5, 7});
        if (product[0] != 31) {
          throw new AssertionError("a new context says that 2 * 5 + 3 * 7 is " + product[0]);
        }
      }
    }
    return result;
  }

  private Object[] copiesOfArrays() {
    Object[] copies = new Object[arguments.length];
    for (int at = 0; at < copies.length; at++) {
      if (arguments[at] != null && arguments[at].getClass().isArray()) {
        int length = Array.getLength(arguments[at]);
        copies[at] = Array.newInstance(arguments[at].getClass().getComponentType(), length);
        System.arraycopy(arguments[at], 0, copies[at], 0, length);
      }
    }
    return copies;
  }

  @Override
  public String toString() {
    StringBuilder text = new StringBuilder(entry.signature);
    for (int at = 0; at < arguments.length; at++) {
      text.append(at == 0 && entry.hasReceiver ? "\n  on " : "\n  with ")
          .append(show(arguments[at]));
      for (int earlier = 0; earlier < at && !entry.types.get(at).isPrimitive(); earlier++) {
        text.append(arguments[earlier] == arguments[at] ? ", the same as argument " + earlier : "");
      }
    }
    return text.toString();
  }

  private static String show(Object value) {
    if (value instanceof List) {
      return show(((List<?>) value).toArray());
    } else if (value == null || !value.getClass().isArray()) {
      String text = String.valueOf(value);
      return text.substring(0, Math.min(text.length(), LONGEST_TEXT));
    }
    int length = Array.getLength(value);
    String start = value.getClass().getComponentType().getSimpleName() + "[" + length + "] {";
    return IntStream.range(0, Math.min(length, ELEMENTS_SHOWN))
        .mapToObj(at -> show(Array.get(value, at)))
        .collect(Collectors.joining(", ", start, length > ELEMENTS_SHOWN ? ", ...}" : "}"));
  }
}
