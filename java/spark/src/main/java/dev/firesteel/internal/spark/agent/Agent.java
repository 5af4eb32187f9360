package dev.firesteel.internal.spark.agent;

import dev.firesteel.internal.netlib.Redirection;
import dev.firesteel.internal.spark.ClassTable;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Supplier;

/**
 * What {@code -javaagent:firesteel.jar} starts. It patches the classes of MLlib and of netlib as
 * they load, and touches none of them before that.
 */
public final class Agent implements ClassFileTransformer {
  private static final String CORRELATION = "org/apache/spark/ml/stat/Correlation$";
  private static final String EXTENSIONS = "org/apache/spark/sql/ExperimentalMethods";
  private static final Map<String, Map<String, Integer>> MATRIX_METHODS =
      Map.of(
          "org/apache/spark/mllib/linalg/distributed/BlockMatrix",
          Map.of("multiply", 2),
          "org/apache/spark/mllib/linalg/distributed/RowMatrix",
          Map.of(
              "computeGramianMatrix",
              0,
              "computeCovariance",
              0,
              "computeSVD",
              6,
              "multiplyGramianMatrixBy",
              1,
              "multiply",
              1));

  private static volatile boolean isInstalled;

  /** Keyed by the JVM's names for stock's classes. It is filled before any class is transformed. */
  private final Map<String, ClassTable.Entry> entries = new HashMap<>();

  private Agent() {
    for (ClassTable.Entry entry : ClassTable.ENTRIES) {
      entries.put(entry.stockClass.replace('.', '/'), entry);
    }
  }

  public static void premain(String options, Instrumentation instrumentation) {
    if (!isInstalled) {
      isInstalled = true;
      instrumentation.addTransformer(new Agent());
    }
  }

  public static boolean isInstalled() {
    return isInstalled;
  }

  @Override
  public byte[] transform(
      ClassLoader loader, String name, Class<?> redefined, ProtectionDomain domain, byte[] code) {
    ClassTable.Entry entry = entries.get(name);
    if (name == null) {
      return null;
    } else if (Redirection.concerns(name)) {
      return redirect(loader, name, code);
    } else if (MATRIX_METHODS.containsKey(name)) {
      return patch(
          loader,
          name.replace('/', '.') + "'s products",
          () -> Patch.ofMethods(code, MATRIX_METHODS.get(name)));
    } else if (CORRELATION.equals(name)) {
      return patch(
          loader, "org.apache.spark.ml.stat.Correlation.corr", () -> Patch.ofCorrelation(code));
    } else if (EXTENSIONS.equals(name)) {
      return patch(
          loader, "MLlib's transforms and Summarizer", () -> Patch.ofExperimentalMethods(code));
    } else if (entry == null) {
      return null;
    }
    String target = entry.stockClass + "." + entry.method;
    String model =
        name.replaceAll("Classifier$", "Classification").replaceAll("Regressor$", "Regression")
            + "Model";
    byte[] patched = patch(loader, target, () -> Patch.ofStage(code, entry.method, model));
    entry.isPatched |= patched != null;
    return patched;
  }

  private static byte[] redirect(ClassLoader loader, String name, byte[] code) {
    try {
      byte[] redirected = Redirection.of(loader, name, code);
      if (redirected != null && Redirection.isNetlibs(name)) {
        say("takes the large calls of " + name.replace('/', '.'));
      }
      return redirected;
    } catch (RuntimeException e) {
      say("left " + name.replace('/', '.') + " alone: " + e.getMessage());
      return null;
    }
  }

  private static byte[] patch(ClassLoader loader, String target, Supplier<byte[]> patch) {
    try {
      if (loader != Agent.class.getClassLoader()) {
        throw new IllegalStateException("Spark is not on the JVM's own class path");
      }
      byte[] patched = patch.get();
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
