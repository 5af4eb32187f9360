import dev.firesteel.Axis;
import dev.firesteel.ComputeContext;
import dev.firesteel.MatrixScope;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.Svd;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;

/**
 * Compresses handwritten digits from 64 pixels to 10 numbers by a randomized SVD, and checks that
 * each digit's nearest neighbour is still of its own kind.
 *
 * <p>{@code java -cp build/firesteel.jar examples/DigitsSvd.java [DIGITS_FILE]}
 */
public final class DigitsSvd {
  private static final int PIXELS = 64;
  private static final int RANK = 10;

  private DigitsSvd() {}

  @SuppressWarnings("try")
  public static void main(String[] args) throws IOException {
    // A line such as "7 3:5 4:13" has a label, then the darkness of pixels counted from 1.
    List<String> lines =
        Files.readAllLines(Path.of(args.length > 0 ? args[0] : "tests/data/digits.libsvm"));
    int[] labels = new int[lines.size()];
    double[] pixels = new double[labels.length * PIXELS];
    for (int row = 0; row < labels.length; row++) {
      String[] fields = lines.get(row).split("[ :]");
      labels[row] = Integer.parseInt(fields[0]);
      for (int i = 1; i < fields.length; i += 2) {
        pixels[row * PIXELS + Integer.parseInt(fields[i]) - 1] = Double.parseDouble(fields[i + 1]);
      }
    }

    ComputeContext context = ComputeContext.shared();
    try (MatrixScope scope = context.scope()) {
      ResidentMatrix images = context.matrix(labels.length, PIXELS, pixels);
      ResidentMatrix centred = images.subtract(images.mean(Axis.EACH_COLUMN));
      Svd leading = centred.svd(RANK);
      ResidentMatrix codes = leading.u().multiplyElements(leading.values().transpose());

      double kept = Math.pow(leading.values().normL2() / centred.normL2(), 2);
      System.out.printf(Locale.ROOT, "%d numbers keep %.0f%% of the variance%n", RANK, 100 * kept);
      double error = centred.subtract(codes.multiply(leading.v().transpose())).normL2();
      double least = centred.svd().values().rowRange(RANK, PIXELS).normL2();
      System.out.printf(Locale.ROOT, "The error is %.3f times the least possible%n", error / least);

      // The nearest has the greatest x.y - y.y / 2. Each digit is its own nearest, so take the
      // second.
      ResidentMatrix halves = codes.pow(2).sum(Axis.EACH_ROW).transpose().multiply(0.5);
      long[] nearest =
          codes.multiply(codes.transpose()).subtract(halves).topK(2, Axis.EACH_ROW).indices();
      long alike =
          IntStream.range(0, labels.length)
              .filter(i -> labels[(int) nearest[2 * i + 1]] == labels[i])
              .count();
      System.out.println(
          100 * alike / labels.length + "% have a nearest neighbour of their own kind");
    }
  }
}
