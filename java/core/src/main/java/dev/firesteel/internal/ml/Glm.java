package dev.firesteel.internal.ml;

import dev.firesteel.internal.jni.Messages;
import dev.firesteel.internal.jni.NativeSolvers;
import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** A family and a link, from the names and powers by which MLlib chooses them. */
public final class Glm implements Serializable {
  private static final long serialVersionUID = 1;

  public static final List<String> FAMILIES =
      List.of("gaussian", "binomial", "poisson", "gamma", "tweedie");

  public static final List<String> LINKS =
      List.of("identity", "log", "inverse", "sqrt", "logit", "probit", "cloglog");

  /** The links that each family takes. The first is its default, except for Tweedie. */
  private static final Map<String, List<String>> LINKS_OF =
      Map.of(
          "gaussian",
          List.of("identity", "log", "inverse"),
          "binomial",
          List.of("logit", "probit", "cloglog"),
          "poisson",
          List.of("log", "identity", "sqrt"),
          "gamma",
          List.of("inverse", "identity", "log"),
          "tweedie",
          List.of("identity", "log", "inverse", "sqrt"));

  private static final Map<Double, String> FAMILY_OF_POWER =
      Map.of(0.0, "gaussian", 1.0, "poisson", 2.0, "gamma");

  private static final Map<Double, String> LINK_OF_POWER =
      Map.of(0.0, "log", 1.0, "identity", -1.0, "inverse", 0.5, "sqrt");

  /** Native code pins this many predictors at a time, for well under a millisecond. */
  private static final int BLOCK = 4096;

  /** A variant of the native enum: its name, or a map from its name to its power. */
  private final Object family;

  private final Object link;

  private Glm(Object family, Object link) {
    this.family = family;
    this.link = link;
  }

  /**
   * Chooses a family and its link. Names are in lower case.
   *
   * @param link the link's name, or null for the family's default
   * @param variancePower used only by a Tweedie family, which at some powers is a named one
   * @param linkPower used only by a Tweedie family that names no link; NaN for its default
   */
  public static Glm of(String family, String link, double variancePower, double linkPower) {
    List<String> links = LINKS_OF.get(family);
    if (link != null && !links.contains(link)) {
      throw new IllegalArgumentException(
          String.format(
              Locale.ROOT,
              "link is \"%s\", but the %s family takes %s",
              link,
              family,
              String.join(" or ", links)));
    }
    if (!family.equals("tweedie")) {
      return new Glm(variant(family), variant(link == null ? links.get(0) : link));
    }
    // Adding 0 turns -0 into the key 0.
    double power = Double.isNaN(linkPower) ? 1 - variancePower : linkPower + 0.0;
    String namedFamily = FAMILY_OF_POWER.get(variancePower + 0.0);
    String namedLink = link == null ? LINK_OF_POWER.get(power) : link;
    return new Glm(
        namedFamily == null ? Map.of("Tweedie", variancePower) : variant(namedFamily),
        namedLink == null ? Map.of("Power", power) : variant(namedLink));
  }

  private static String variant(String name) {
    return name.equals("cloglog")
        ? "CLogLog"
        : Character.toUpperCase(name.charAt(0)) + name.substring(1);
  }

  public boolean isGaussian() {
    return family.equals("Gaussian");
  }

  public boolean isLeastSquares() {
    return isGaussian() && link.equals("Identity");
  }

  /** Computes Akaike's criterion, for a model with this many coefficients and intercepts. */
  public double aic(double logLikelihood, int rank) {
    boolean hasDispersion = isGaussian() || family.equals("Gamma");
    return 2 * (rank + (hasDispersion ? 1 : 0) - logLikelihood);
  }

  /** Turns a range of linear predictors into means, in place. */
  public void toMeans(double[] values, int from, int to) {
    byte[] message = Messages.encode(this);
    for (int start = from, count; start < to; start += count) {
      count = Math.min(BLOCK, to - start);
      double[] block = Arrays.copyOfRange(values, start, start + count);
      NativeSolvers.toMeans(message, block);
      System.arraycopy(block, 0, values, start, count);
    }
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Glm
        && family.equals(((Glm) other).family)
        && link.equals(((Glm) other).link);
  }

  @Override
  public int hashCode() {
    return 31 * family.hashCode() + link.hashCode();
  }

  @Override
  public String toString() {
    return (family + " family, " + link + " link").toLowerCase(Locale.ROOT).replaceAll("[{}]", "");
  }
}
