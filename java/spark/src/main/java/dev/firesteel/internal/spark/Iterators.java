package dev.firesteel.internal.spark;

import java.util.Iterator;
import java.util.function.Function;

/**
 * Lazy views of iterators. A stream's would read ahead, and Spark's rows last only until the next.
 */
public final class Iterators {
  private Iterators() {}

  public static <T, R> Iterator<R> map(Iterator<T> source, Function<T, R> change) {
    return new Iterator<>() {
      @Override
      public boolean hasNext() {
        return source.hasNext();
      }

      @Override
      public R next() {
        return change.apply(source.next());
      }
    };
  }
}
