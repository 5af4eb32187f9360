import dev.firesteel.Axis;
import dev.firesteel.ComputeContext;
import dev.firesteel.MatrixScope;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.nn.Dense;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Trains a network with one hidden layer to read handwritten digits, by SGD with momentum.
 *
 * <p>{@code java -cp build/firesteel.jar examples/DigitsMlp.java [DIGITS_FILE]}
 */
public final class DigitsMlp {
  private static final int PIXELS = 64;
  private static final int HIDDEN = 64;
  private static final int CLASSES = 10;
  private static final int BATCH = 32;
  private static final int EPOCHS = 30;
  private static final double RATE = 0.05;
  private static final double MOMENTUM = 0.9;

  private final Layer first;
  private final Layer second;

  private DigitsMlp(ComputeContext context) {
    first = new Layer(context, new Dense(PIXELS, HIDDEN), 1);
    second = new Layer(context, new Dense(HIDDEN, CLASSES), 2);
  }

  @SuppressWarnings("try")
  public static void main(String[] args) throws IOException {
    Path file = Path.of(args.length > 0 ? args[0] : "tests/data/digits.libsvm");
    List<String> lines = new ArrayList<>(Files.readAllLines(file));
    Collections.shuffle(lines, new Random(1));
    int split = lines.size() * 4 / 5;

    // Closing the context frees the matrices that live as long as it does.
    try (ComputeContext context = ComputeContext.builder().build()) {
      Digits training = new Digits(context, lines.subList(0, split));
      DigitsMlp network = new DigitsMlp(context);
      List<Integer> order = IntStream.range(0, split).boxed().collect(Collectors.toList());
      for (int epoch = 1; epoch <= EPOCHS; epoch++) {
        Collections.shuffle(order, new Random(epoch));
        for (int from = 0; from < split; from += BATCH) {
          int[] batch = order.stream().skip(from).limit(BATCH).mapToInt(row -> row).toArray();
          // The scope frees all that one step makes.
          try (MatrixScope step = context.scope()) {
            network.learn(training.images.gatherRows(batch), training.targets.gatherRows(batch));
          }
        }
        if (epoch % 10 == 0) {
          System.out.printf(Locale.ROOT, "epoch %d: loss %.4f%n", epoch, network.loss(training));
        }
      }
      Digits heldOut = new Digits(context, lines.subList(split, lines.size()));
      long right = network.countRight(heldOut);
      System.out.println(right + " of " + heldOut.labels.length + " held-out rows are right");
      // Rounded down, so that it never flatters.
      System.out.printf(
          Locale.ROOT, "accuracy %.2f%n", right * 100 / heldOut.labels.length / 100.0);
    }
  }

  private void learn(ResidentMatrix images, ResidentMatrix targets) {
    ResidentMatrix hidden = first.forward(images).tanh();
    // The gradient of the mean cross-entropy, before the softmax.
    ResidentMatrix error = second.forward(hidden).softmax().subtract(targets).divide(images.rows());
    ResidentMatrix back = second.dense.backwardData(second.weights.value, error);
    second.descend(hidden, error);
    first.descend(images, back.multiplyElements(hidden.pow(2).subtractFrom(1)));
  }

  private ResidentMatrix scores(Digits digits) {
    return second.forward(first.forward(digits.images).tanh());
  }

  private double loss(Digits digits) {
    return -scores(digits).logSoftmax().dot(digits.targets) / digits.labels.length;
  }

  private long countRight(Digits digits) {
    long[] guesses = scores(digits).argmax(Axis.EACH_ROW);
    return IntStream.range(0, guesses.length).filter(i -> guesses[i] == digits.labels[i]).count();
  }

  private static final class Layer {
    final Dense dense;
    final Parameter weights;
    final Parameter bias;

    Layer(ComputeContext context, Dense dense, long seed) {
      this.dense = dense;
      weights = new Parameter(context, dense.inputs(), dense.outputs());
      bias = new Parameter(context, 1, dense.outputs());
      weights.value.fillNormal(seed, 0, 1 / Math.sqrt(dense.inputs()));
    }

    ResidentMatrix forward(ResidentMatrix data) {
      return dense.forward(data, weights.value, bias.value);
    }

    void descend(ResidentMatrix data, ResidentMatrix outputGradient) {
      weights.descend(dense.backwardWeights(data, outputGradient));
      bias.descend(dense.backwardBias(outputGradient));
    }
  }

  private static final class Parameter {
    final ResidentMatrix value;
    final ResidentMatrix velocity;

    Parameter(ComputeContext context, int rows, int columns) {
      value = context.zeros(rows, columns, Precision.F32);
      velocity = context.zeros(rows, columns, Precision.F32);
    }

    void descend(ResidentMatrix gradient) {
      value.axpy(-RATE, velocity.scale(MOMENTUM).axpy(1, gradient));
    }
  }

  /** Lines such as "7 3:5 4:13": a label, then the darkness, up to 16, of pixels counted from 1. */
  private static final class Digits {
    final ResidentMatrix images;
    final ResidentMatrix targets;
    final int[] labels;

    Digits(ComputeContext context, List<String> lines) {
      labels = new int[lines.size()];
      float[] pixels = new float[labels.length * PIXELS];
      float[] oneHot = new float[labels.length * CLASSES];
      for (int row = 0; row < labels.length; row++) {
        String[] fields = lines.get(row).split("[ :]");
        labels[row] = Integer.parseInt(fields[0]);
        oneHot[row * CLASSES + labels[row]] = 1;
        for (int i = 1; i < fields.length; i += 2) {
          int pixel = Integer.parseInt(fields[i]) - 1;
          pixels[row * PIXELS + pixel] = Float.parseFloat(fields[i + 1]) / 16;
        }
      }
      images = context.matrix(labels.length, PIXELS, pixels);
      targets = context.matrix(labels.length, CLASSES, oneHot);
    }
  }
}
