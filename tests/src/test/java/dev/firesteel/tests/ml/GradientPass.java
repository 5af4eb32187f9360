package dev.firesteel.tests.ml;

import dev.firesteel.internal.jni.Messages;
import dev.firesteel.internal.jni.NativePasses;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Map;
import java.util.stream.DoubleStream;

/** A request for a gradient, as a solver would send it. */
final class GradientPass {
  private final byte[] request;

  /** The coefficients lie feature by feature. The loss is a name, or a name with parameters. */
  GradientPass(
      Object loss, double[] coefficients, double[] intercepts, double[] origin, double[] bounds) {
    Map<String, ?> model =
        Map.of(
            "shape", Map.of("width", bounds.length, "sets", intercepts.length),
            "coefficients", coefficients,
            "intercepts", intercepts,
            "origin", origin,
            "adds_offsets", intercepts.length == 1);
    request =
        Messages.encode(Map.of("Gradient", Map.of("model", model, "loss", loss, "bounds", bounds)));
  }

  /** Returns the slopes of the coefficients and of the intercepts, the loss and the extra term. */
  double[] run(long rows, int threads) {
    byte[] result = NativePasses.run(new long[] {rows}, request, threads)[0];
    Map<?, ?> sums = (Map<?, ?>) Messages.decode(result, Map.class).get("Gradient");
    DoubleStream.Builder all = DoubleStream.builder();
    for (String name : new String[] {"coefficients", "intercepts"}) {
      ByteBuffer numbers = ByteBuffer.wrap((byte[]) sums.get(name)).order(ByteOrder.LITTLE_ENDIAN);
      while (numbers.hasRemaining()) {
        all.add(numbers.getDouble());
      }
    }
    return all.add((Double) sums.get("loss")).add((Double) sums.get("extra")).build().toArray();
  }
}
