package dev.firesteel.internal.spark.agent;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import java.util.Map;

/**
 * What {@code -javaagent:firesteel.jar} starts. It patches MLlib's estimators as they load, and
 * touches none of Spark's classes before that.
 */
public final class Agent implements ClassFileTransformer {
  /** The method in which each estimator trains. */
  private static final Map<String, String> METHODS =
      Map.of(
          "org/apache/spark/ml/classification/LogisticRegression", "train",
          "org/apache/spark/ml/regression/LinearRegression", "train",
          "org/apache/spark/ml/clustering/KMeans", "fit",
          "org/apache/spark/ml/feature/PCA", "fit");

  private static boolean isInstalled;

  private Agent() {}

  public static void premain(String options, Instrumentation instrumentation) {
    if (!isInstalled) {
      isInstalled = true;
      instrumentation.addTransformer(new Agent());
    }
  }

  @Override
  public byte[] transform(
      ClassLoader loader, String name, Class<?> redefined, ProtectionDomain domain, byte[] code) {
    String method = name == null ? null : METHODS.get(name);
    if (method == null) {
      return null;
    }
    String target = name.replace('/', '.') + "." + method;
    try {
      if (loader != Agent.class.getClassLoader()) {
        throw new IllegalStateException("Spark is not on the JVM's own class path");
      }
      byte[] patched = Patch.apply(code, method, name + "Model");
      say("replaced " + target);
      return patched;
    } catch (RuntimeException | LinkageError e) {
      say("left " + target + " to stock Spark: " + e);
      return null;
    }
  }

  /** A logger would load classes in the midst of loading one, and Spark's shells would mute it. */
  private static void say(String message) {
    System.err.println("Firesteel's agent " + message);
  }
}
