import dev.firesteel.ComputeContext;
import dev.firesteel.MatrixScope;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;

/**
 * Solves (X'X + lambda I) w = X'y by conjugate gradients. X stays where it was made, and only two
 * numbers come back in each iteration.
 *
 * <p>{@code java -cp build/firesteel.jar examples/RidgeRegression.java [ROWS [FEATURES]]}
 */
public final class RidgeRegression {
  private static final double LAMBDA = 0.1;
  private static final double TOLERANCE = 1e-12;

  private RidgeRegression() {}

  @SuppressWarnings("try")
  public static void main(String[] args) {
    int rows = args.length > 0 ? Integer.parseInt(args[0]) : 100_000;
    int features = args.length > 1 ? Integer.parseInt(args[1]) : 200;
    ComputeContext context = ComputeContext.shared();
    try (MatrixScope scope = context.scope()) {
      ResidentMatrix x = context.zeros(rows, features, Precision.F64).fillNormal(1, 0, 1);
      ResidentMatrix truth = context.zeros(features, 1, Precision.F64).fillUniform(2, -1, 1);
      ResidentMatrix noise = context.zeros(rows, 1, Precision.F64).fillNormal(3, 0, 0.5);
      ResidentMatrix y = x.multiply(truth).add(noise);

      ResidentMatrix w = solve(context, x, y);
      System.out.printf("The weights are within %.2g of the truth%n", w.subtract(truth).normMax());

      ResidentMatrix system = x.gram().axpy(LAMBDA, context.identity(features, Precision.F64));
      boolean agrees = system.solve(x.transpose().multiply(y)).subtract(w).normMax() < 1e-8;
      System.out.println("They " + (agrees ? "agree with" : "differ from") + " a direct solve");
    }
    System.out.print(context.stats());
  }

  /** The scope frees all but the result. Each step's own scope frees its temporaries. */
  @SuppressWarnings("try")
  private static ResidentMatrix solve(ComputeContext context, ResidentMatrix x, ResidentMatrix y) {
    try (MatrixScope scope = context.scope()) {
      ResidentMatrix w = context.zeros(x.columns(), 1, Precision.F64);
      ResidentMatrix residual = x.transpose().multiply(y);
      ResidentMatrix direction = residual.copy();
      double squared = residual.dot(residual);
      double goal = TOLERANCE * TOLERANCE * squared;
      int iterations = 0;
      for (; squared > goal && iterations < 1000; iterations++) {
        try (MatrixScope temporaries = context.scope()) {
          ResidentMatrix curved =
              x.transpose().multiply(x.multiply(direction)).axpy(LAMBDA, direction);
          double step = squared / direction.dot(curved);
          w.axpy(step, direction);
          residual.axpy(-step, curved);
        }
        double before = squared;
        squared = residual.dot(residual);
        direction.scale(squared / before).axpy(1, residual);
      }
      String outcome = squared > goal ? "Gave up" : "Converged";
      System.out.println(outcome + " after " + iterations + " iterations");
      return scope.keep(w);
    }
  }
}
