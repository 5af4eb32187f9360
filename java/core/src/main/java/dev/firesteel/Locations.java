package dev.firesteel;

import java.util.Arrays;
import java.util.stream.Collectors;

/** Where a matrix has current copies. */
final class Locations {
  private static final long HOST = -1;

  private final long[] locations;

  Locations(long[] locations) {
    this.locations = locations;
  }

  boolean hasHost() {
    return Arrays.stream(locations).anyMatch(location -> location == HOST);
  }

  boolean hasDevice() {
    return Arrays.stream(locations).anyMatch(location -> location != HOST);
  }

  /** The end of a matrix's description: empty if no one location has all of the matrix. */
  @Override
  public String toString() {
    return Arrays.stream(locations)
        .sorted()
        .mapToObj(location -> location == HOST ? "the host" : "device " + location)
        .collect(Collectors.joining(" and ", locations.length == 0 ? "" : ", on ", ""));
  }
}
