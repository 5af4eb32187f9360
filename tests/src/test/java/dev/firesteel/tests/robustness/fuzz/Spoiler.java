package dev.firesteel.tests.robustness.fuzz;

import dev.firesteel.ComputeContext;
import dev.firesteel.ResidentMatrix;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Makes one argument of a sound call wrong, or at least strange. */
final class Spoiler {
  private static final List<Integer> INTS =
      List.of(
          Integer.MIN_VALUE,
          -Integer.MAX_VALUE,
          -1,
          0,
          1,
          255,
          1025,
          46_341,
          65_536,
          1 << 20,
          1 << 30,
          Integer.MAX_VALUE - 8,
          Integer.MAX_VALUE - 1,
          Integer.MAX_VALUE);
  private static final List<Long> LONGS =
      List.of(Long.MIN_VALUE, 1L << 31, (1L << 32) + 1, 1L << 56, 1L << 61, Long.MAX_VALUE);
  private static final List<String> STRINGS =
      List.of(
          "", " ", "a\0b", "%s%n%d", "\ud800", "\u00e9\ud83d\udd25", "AUTO", "x".repeat(70_000));

  private final Draw d;

  private Spoiler(Draw draw) {
    d = draw;
  }

  static void spoilOne(EntryPoint entry, Object[] arguments, Draw draw) {
    int at = draw.random.nextInt(arguments.length);
    Object spoilt = new Spoiler(draw).spoil(arguments[at], entry.types.get(at), arguments);
    if (spoilt != null || at > 0 || !entry.hasReceiver) {
      arguments[at] = spoilt;
    }
  }

  private Object spoil(Object value, Class<?> type, Object[] neighbours) {
    if (type == boolean.class) {
      return !(Boolean) value;
    } else if (type == int.class || type == long.class) {
      return integer(((Number) value).longValue(), type == long.class);
    } else if (type.isPrimitive()) {
      return d.extreme();
    } else if (value == null || d.oneIn(6)) {
      return null;
    } else if (type == Object.class && d.oneIn(3)) {
      return d.oneIn(2) ? d.make(Object.class) : d.oneOf(List.of(1L, 2f, true, "", new int[3]));
    } else if (d.oneIn(4)) {
      return alias(value, neighbours);
    } else if (value instanceof List) {
      return Arrays.asList((Object[]) array(((List<?>) value).toArray(new ResidentMatrix[0])));
    } else if (value.getClass().isArray()) {
      return array(value);
    }
    return other(value, type);
  }

  private Object other(Object value, Class<?> type) {
    if (value instanceof String) {
      return d.oneOf(STRINGS);
    } else if (value instanceof Enum) {
      return d.oneOf(List.of(value.getClass().getEnumConstants()));
    } else if (value instanceof ByteBuffer) {
      return d.oneIn(2) ? ByteBuffer.allocate(8) : ((ByteBuffer) value).asReadOnlyBuffer();
    } else if (value instanceof ComputeContext && d.oneIn(2)) {
      return d.oneOf(d.stock.contexts());
    }
    Class<?> wanted = type == Object.class ? value.getClass() : type;
    return d.stock.any(wanted, d.random);
  }

  private long integer(long sound, boolean isLong) {
    if (d.oneIn(3)) {
      return d.oneOf(List.of(sound - 1, sound + 1, 2 * sound, -sound));
    }
    return isLong && d.oneIn(3) ? d.oneOf(LONGS) : (long) d.oneOf(INTS);
  }

  /** Another argument of the same class, or a view of it. */
  private Object alias(Object value, Object[] neighbours) {
    List<Object> alike = new ArrayList<>(Arrays.asList(neighbours));
    alike.removeIf(other -> !value.getClass().isInstance(other));
    Object alias = d.oneOf(alike);
    boolean turns = alias instanceof ResidentMatrix && d.oneIn(3);
    return turns ? d.stock.keep(((ResidentMatrix) alias).transpose()) : alias;
  }

  /** A copy with another length, or with one element spoilt. */
  private Object array(Object array) {
    Class<?> element = array.getClass().getComponentType();
    int length = Array.getLength(array);
    boolean hasElementsToSpoil =
        length > 0 && (element == int.class || element == double.class || !element.isPrimitive());
    boolean resizes = !hasElementsToSpoil || d.oneIn(2);
    int size = resizes ? d.oneOf(List.of(0, Math.abs(length - 1), length + 1, 2 * length)) : length;
    Object copy = Array.newInstance(element, size);
    System.arraycopy(array, 0, copy, 0, Math.min(length, size));
    if (!resizes) {
      int at = d.random.nextInt(length);
      Object[] neighbours = element.isPrimitive() ? null : (Object[]) array;
      Array.set(
          copy, at, Conversions.number(spoil(Array.get(array, at), element, neighbours), element));
    }
    return copy;
  }
}
