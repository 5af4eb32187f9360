package dev.firesteel.ml;

/** Fits one decision tree. */
public final class DecisionTreeTrainer extends TreeTrainer<DecisionTreeTrainer> {
  /** Makes a trainer with the default settings. */
  public DecisionTreeTrainer() {
    this(new TreeSettings(1, false));
  }

  private DecisionTreeTrainer(TreeSettings settings) {
    super(settings, DecisionTreeTrainer::new);
  }

  /**
   * Sets a classifier's impurity. The default is {@code gini}.
   *
   * @param impurity {@code gini} or {@code entropy}
   * @return a trainer with this setting
   */
  public DecisionTreeTrainer withImpurity(String impurity) {
    String chosen = Checks.oneOf(impurity, "impurity", "gini", "entropy");
    return with(copy -> copy.impurity = chosen);
  }
}
