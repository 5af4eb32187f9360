package dev.firesteel;

import java.util.Arrays;
import java.util.stream.Collectors;

/** Where a matrix has current copies. */
final class Places {
  private static final long HOST = -1;

  private final long[] sites;

  Places(long[] sites) {
    this.sites = sites;
  }

  boolean hasHost() {
    return Arrays.stream(sites).anyMatch(site -> site == HOST);
  }

  boolean hasDevice() {
    return Arrays.stream(sites).anyMatch(site -> site != HOST);
  }

  /** The end of a matrix's description: empty if no one place has all of it. */
  @Override
  public String toString() {
    return Arrays.stream(sites)
        .sorted()
        .mapToObj(site -> site == HOST ? "the host" : "device " + site)
        .collect(Collectors.joining(" and ", sites.length == 0 ? "" : ", on ", ""));
  }
}
