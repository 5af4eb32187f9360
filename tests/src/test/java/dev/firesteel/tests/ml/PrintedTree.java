package dev.firesteel.tests.ml;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.stream.Stream;

/** A tree as {@code toDebugString} prints it, which tests can walk without the product's help. */
final class PrintedTree {
  /** It is null for a leaf, as is the right side. */
  final PrintedTree left;

  final PrintedTree right;
  private final String[] words;

  private PrintedTree(Iterator<String> lines) {
    words = lines.next().strip().split("[ ,\\[\\]]+");
    left = words[0].equals("if") ? new PrintedTree(lines) : null;
    if (left != null) {
      assertEquals("else", lines.next().strip());
    }
    right = left == null ? null : new PrintedTree(lines);
  }

  static List<PrintedTree> parse(String text) {
    List<PrintedTree> trees = new ArrayList<>();
    for (Iterator<String> lines = text.lines().iterator(); lines.hasNext(); ) {
      assertTrue(lines.next().startsWith("Tree " + trees.size()));
      trees.add(new PrintedTree(lines));
    }
    return trees;
  }

  boolean goesLeft(double[] row) {
    double value = row[Integer.parseInt(words[2])];
    return words[3].equals("in")
        ? Stream.of(words).skip(4).anyMatch(it -> Double.parseDouble(it) == value)
        : value <= Double.parseDouble(words[4]);
  }

  double predict(double[] row) {
    return left == null
        ? Double.parseDouble(words[1])
        : (goesLeft(row) ? left : right).predict(row);
  }
}
