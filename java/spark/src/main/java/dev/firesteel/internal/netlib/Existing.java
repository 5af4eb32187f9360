package dev.firesteel.internal.netlib;

import java.lang.reflect.Method;

/** Reaches the implementation that netlib has chosen. */
final class Existing {
  private Existing() {}

  /** Calls a method of the builder beside an interface, which is not public. */
  static <T> T of(Class<T> type, String getter) {
    try {
      Method method = Class.forName(type.getPackageName() + ".InstanceBuilder").getMethod(getter);
      method.setAccessible(true);
      return type.cast(method.invoke(null));
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException("netlib has no " + type.getSimpleName(), e);
    }
  }

  /**
   * Calls one of the few auxiliary routines that have more parameters in later versions of netlib.
   */
  static void call(
      Class<?> type, Object existing, String name, Class<?>[] parameters, Object... arguments) {
    try {
      type.getMethod(name, parameters).invoke(existing, arguments);
    } catch (ReflectiveOperationException e) {
      throw e.getCause() instanceof RuntimeException
          ? (RuntimeException) e.getCause()
          : new IllegalStateException(e);
    }
  }
}
