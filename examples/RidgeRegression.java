import dev.firesteel.ComputeContext;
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

  public static void main(String[] args) {
    int rows = args.length > 0 ? Integer.parseInt(args[0]) : 100_000;
    int features = args.length > 1 ? Integer.parseInt(args[1]) : 200;
    ComputeContext context = ComputeContext.shared();
    try (ResidentMatrix x = context.zeros(rows, features, Precision.F64).fillNormal(1, 0, 1);
        ResidentMatrix truth = context.zeros(features, 1, Precision.F64).fillUniform(2, -1, 1);
        ResidentMatrix y = context.zeros(rows, 1, Precision.F64).fillNormal(3, 0, 0.5)) {
      y.gemv(1, x, truth, 1);
      try (ResidentMatrix w = solve(context, x, y);
          ResidentMatrix direct = solveDirectly(context, x, y)) {
        System.out.printf(
            "The weights are within %.2g of the truth%n", truth.axpy(-1, w).normMax());
        boolean agrees = direct.axpy(-1, w).normMax() < 1e-8;
        System.out.println("They " + (agrees ? "agree with" : "differ from") + " a Cholesky solve");
      }
    }
    System.out.print(context.stats());
  }

  private static ResidentMatrix solve(ComputeContext context, ResidentMatrix x, ResidentMatrix y) {
    ResidentMatrix w = context.zeros(x.columns(), 1, Precision.F64);
    try (ResidentMatrix xt = x.transpose();
        ResidentMatrix residual = xt.multiply(y);
        ResidentMatrix direction = residual.copy();
        ResidentMatrix predicted = y.copy();
        ResidentMatrix curved = w.copy()) {
      double squared = residual.dot(residual);
      double goal = TOLERANCE * TOLERANCE * squared;
      int iterations = 0;
      for (; squared > goal && iterations < 1000; iterations++) {
        predicted.gemv(1, x, direction, 0);
        curved.assign(direction).gemv(1, xt, predicted, LAMBDA);
        double step = squared / direction.dot(curved);
        w.axpy(step, direction);
        residual.axpy(-step, curved);
        double before = squared;
        squared = residual.dot(residual);
        direction.scale(squared / before).axpy(1, residual);
      }
      String outcome = squared > goal ? "Gave up" : "Converged";
      System.out.println(outcome + " after " + iterations + " iterations");
    }
    return w;
  }

  private static ResidentMatrix solveDirectly(
      ComputeContext context, ResidentMatrix x, ResidentMatrix y) {
    int features = (int) x.columns();
    double[] penalty = new double[features * features];
    for (int i = 0; i < features; i++) {
      penalty[i * features + i] = LAMBDA;
    }
    try (ResidentMatrix xt = x.transpose();
        ResidentMatrix system = context.matrix(features, features, penalty).gemm(1, xt, x, 1);
        ResidentMatrix target = xt.multiply(y)) {
      return system.solveCholesky(target);
    }
  }
}
