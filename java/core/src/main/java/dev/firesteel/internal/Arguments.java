package dev.firesteel.internal;

/** The checks of single arguments that every package makes. Each returns what it was given. */
public final class Arguments {
  /** The longest array that JVMs allocate. */
  private static final int LONGEST_ARRAY = Integer.MAX_VALUE - 8;

  private Arguments() {}

  public static <T> T notNull(T value, String name) {
    if (value == null) {
      throw new NullPointerException(name + " is null");
    }
    return value;
  }

  public static int positive(int value, String name) {
    return (int) positive((long) value, name);
  }

  public static long positive(long value, String name) {
    if (value <= 0) {
      throw new IllegalArgumentException(name + " is " + value + ", but must be positive");
    }
    return value;
  }

  public static int notNegative(int value, String name) {
    if (value < 0) {
      throw new IllegalArgumentException(name + " is " + value + ", but must not be negative");
    }
    return value;
  }

  public static int fromOneTo(int most, int value, String name) {
    if (positive(value, name) > most) {
      throw new IllegalArgumentException(name + " is " + value + ", but can be at most " + most);
    }
    return value;
  }

  public static int arrayLength(long elements, String remedy) {
    if (elements > LONGEST_ARRAY) {
      throw new IllegalArgumentException(
          elements
              + " elements do not fit in a Java array, which holds "
              + LONGEST_ARRAY
              + "; "
              + remedy);
    }
    return (int) elements;
  }
}
