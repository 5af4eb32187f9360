package dev.firesteel.ml;

import java.io.InvalidObjectException;
import java.util.Locale;
import java.util.function.Supplier;

/** What the models' versioned serial forms share. */
final class SerialForms {
  private SerialForms() {}

  /** Makes a model again from its serial form, if this release knows that format. */
  static Object restore(String name, int format, int known, Supplier<Object> model)
      throws InvalidObjectException {
    if (format < 1 || format > known) {
      throw new InvalidObjectException(
          String.format(
              Locale.ROOT,
              "the %s is in format %d, but this release reads formats 1 to %d: use a newer"
                  + " Firesteel",
              name,
              format,
              known));
    }
    try {
      return model.get();
    } catch (IllegalArgumentException | NullPointerException e) {
      throw new InvalidObjectException("the " + name + " is damaged: " + e.getMessage());
    }
  }
}
