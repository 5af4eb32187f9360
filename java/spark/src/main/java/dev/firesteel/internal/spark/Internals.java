package dev.firesteel.internal.spark;

import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;

/** Reaches the parts of Spark's classes that cannot be linked against. */
public final class Internals {
  private Internals() {}

  /** Returns null on a Spark that lacks the method. */
  public static Method method(Class<?> owner, String name, Class<?>... parameters) {
    try {
      Method method = owner.getDeclaredMethod(name, parameters);
      method.setAccessible(true);
      return method;
    } catch (NoSuchMethodException absent) {
      return null;
    }
  }

  public static Object call(Method method, Object receiver, Object... arguments) {
    try {
      return method.invoke(receiver, arguments);
    } catch (InvocationTargetException | IllegalAccessException e) {
      if (e.getCause() instanceof RuntimeException) {
        throw (RuntimeException) e.getCause();
      }
      throw new IllegalStateException(
          "Spark failed in " + method.getName() + ": " + e.getCause(), e);
    }
  }

  /** The instance fields of a class, inherited ones included. */
  public static List<Field> fields(Class<?> type) {
    List<Field> fields = new ArrayList<>();
    for (Class<?> owner = type; owner != null; owner = owner.getSuperclass()) {
      fields.addAll(List.of(owner.getDeclaredFields()));
    }
    fields.removeIf(field -> Modifier.isStatic(field.getModifiers()));
    return fields;
  }

  /** Sets every field of this name. There may be none. */
  public static void set(Object instance, String name, Object value) {
    set(instance.getClass(), instance, name, value);
  }

  /** Sets every field of this name that a class declares or inherits, and none of a subclass's. */
  public static void set(Class<?> type, Object instance, String name, Object value) {
    for (Field field : fields(type)) {
      if (field.getName().equals(name)) {
        try {
          field.setAccessible(true);
          field.set(instance, value);
        } catch (IllegalAccessException | IllegalArgumentException e) {
          throw new IncompatibleClassChangeError(field + " cannot be set: " + e.getMessage());
        }
      }
    }
  }

  /** Makes an instance, and runs none of its constructors. */
  public static <T> T blank(Class<T> type) {
    return new org.objenesis.ObjenesisStd(false).newInstance(type);
  }
}
