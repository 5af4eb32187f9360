package dev.firesteel.internal;

import dev.firesteel.ComputeContext;
import dev.firesteel.FiresteelException;

/** The jar's command line. */
public final class Main {
  private static final String USAGE =
      "Usage: java -jar firesteel.jar info\n"
          + "  Says which driver, libraries and devices were found, or why none were.";

  private Main() {}

  public static void main(String[] args) {
    String command = String.join(" ", args);
    if (command.equals("info")) {
      info();
    } else if (command.equals("--help") || command.equals("-h")) {
      System.out.println(USAGE);
    } else {
      System.err.println(USAGE);
      System.exit(2);
    }
  }

  private static void info() {
    try {
      System.out.print(ComputeContext.shared().describe());
      System.out.println("Java: " + Runtime.version());
    } catch (FiresteelException | IllegalArgumentException | IllegalStateException e) {
      System.err.println("Firesteel cannot start: " + e.getMessage());
      System.exit(1);
    }
  }
}
