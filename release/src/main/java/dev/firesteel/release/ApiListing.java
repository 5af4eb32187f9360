package dev.firesteel.release;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/**
 * Holds the sources to the committed listing of their public signatures.
 *
 * <p>Arguments: {@code check} or {@code record}, the listing, a class path, and the source files.
 */
public final class ApiListing {
  private ApiListing() {}

  public static void main(String[] args) throws IOException {
    Path listing = Path.of(args[1]);
    Set<String> listed = new TreeSet<>(Files.readAllLines(listing));
    Set<String> present = Signatures.of(List.of(args).subList(3, args.length), args[2]);

    Set<String> lost = without(listed, present);
    Set<String> added = without(present, listed);
    if (args[0].equals("record")) {
      Files.write(listing, present);
    } else if (!lost.isEmpty()) {
      fail(
          "These were removed or changed. Give the upgrade step in CHANGELOG.md, and run `make"
              + " api`:",
          lost);
    } else if (!added.isEmpty()) {
      fail("If these are meant to be public, run `make api` and commit the result:", added);
    }
    System.out.println("Public API: " + present.size() + " signatures, " + added.size() + " new");
  }

  private static Set<String> without(Set<String> all, Set<String> some) {
    Set<String> rest = new TreeSet<>(all);
    rest.removeAll(some);
    return rest;
  }

  private static void fail(String message, Set<String> signatures) {
    System.err.println(message + "\n  " + String.join("\n  ", signatures));
    System.exit(1);
  }
}
