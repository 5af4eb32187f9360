package dev.firesteel.internal;

import java.lang.ref.Cleaner;

/** The one thread that frees what programs forget to close. */
public final class Cleaners {
  public static final Cleaner SHARED = Cleaner.create();

  private Cleaners() {}
}
