package dev.firesteel.internal.ml;

import static dev.firesteel.internal.Arguments.notNull;

import java.io.Serializable;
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

  /** The links that each named family takes. The first is its default. */
  private static final Map<String, List<String>> LINKS_OF =
      Map.of(
          "gaussian", List.of("identity", "log", "inverse"),
          "binomial", List.of("logit", "probit", "cloglog"),
          "poisson", List.of("log", "identity", "sqrt"),
          "gamma", List.of("inverse", "identity", "log"));

  private static final Map<Double, String> FAMILY_OF_POWER =
      Map.of(0.0, "gaussian", 1.0, "poisson", 2.0, "gamma");

  private static final Map<Double, String> LINK_OF_POWER =
      Map.of(0.0, "log", 1.0, "identity", -1.0, "inverse", 0.5, "sqrt");

  /** A variant of the native enum: its name, or a map from its name to its power. */
  private final Object family;

  private final Object link;

  private Glm(Object family, Object link) {
    this.family = family;
    this.link = link;
  }

  /** Chooses a family other than Tweedie. A null link is the family's default. */
  public static Glm named(String family, String link) {
    List<String> links = LINKS_OF.get(notNull(family, "family"));
    if (link != null && !links.contains(link)) {
      throw new IllegalArgumentException(
          String.format(
              Locale.ROOT,
              "link is \"%s\", but the %s family takes %s",
              link,
              family,
              String.join(" or ", links)));
    }
    return new Glm(variant(family), variant(link == null ? links.get(0) : link));
  }

  /** Chooses a Tweedie family and a power link. Some powers are other families and links. */
  public static Glm tweedie(double variancePower, double linkPower) {
    // Adding 0 turns -0 into the key 0.
    String family = FAMILY_OF_POWER.get(variancePower + 0.0);
    String link = LINK_OF_POWER.get(linkPower + 0.0);
    return new Glm(
        family == null ? Map.of("Tweedie", variancePower) : variant(family),
        link == null ? Map.of("Power", linkPower) : variant(link));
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
}
