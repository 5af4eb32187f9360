package dev.firesteel.internal.netlib;

import dev.firesteel.internal.SettingNames;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.Set;
import java.util.zip.CRC32;

/**
 * Makes {@code getInstance} of netlib's two interfaces ask Firesteel. That changes one name in a
 * class file, which has no absolute offsets, so it needs no bytecode library: only Spark brings
 * one.
 */
public final class Redirection {
  /** The CRC-32 of each interface's class file in netlib 3.0.1 to 3.0.4, and in 3.2.0. */
  private static final Map<String, Set<Long>> KNOWN =
      Map.of(
          "dev/ludovic/netlib/blas/BLAS", Set.of(0xeb34edcaL, 0x48e8cc9bL),
          "dev/ludovic/netlib/lapack/LAPACK", Set.of(0x8c40d317L, 0x45864d8bL));

  private static final Set<String> SPARKS =
      Set.of("org/apache/spark/ml/linalg/BLAS$", "org/apache/spark/mllib/linalg/BLAS$");

  private Redirection() {}

  /** Whether a class of this name may need a change. */
  public static boolean concerns(String name) {
    return KNOWN.containsKey(name) || SPARKS.contains(name);
  }

  /** Whether it is one of netlib's own. */
  public static boolean isNetlibs(String name) {
    return KNOWN.containsKey(name);
  }

  /** Returns the changed class, or null if the provider is off. It may throw why not. */
  public static byte[] of(ClassLoader loader, String name, byte[] code) {
    if (mode().equals("off")) {
      return null;
    } else if (SPARKS.contains(name)) {
      // Spark asks for a native library, and failing that takes Java's. So does the plain
      // interface.
      String plain = "dev/ludovic/netlib/blas/BLAS";
      String asked = "dev/ludovic/netlib/blas/NativeBLAS";
      return renamed(renamed(code, asked, plain), "()L" + asked + ";", "()L" + plain + ";");
    }
    CRC32 checksum = new CRC32();
    checksum.update(code);
    if (!KNOWN.get(name).contains(checksum.getValue())) {
      throw new IllegalStateException(
          "it knows netlib 3.0.1 to 3.0.4 and 3.2.0, and this is another version");
    } else if (loader != Redirection.class.getClassLoader()) {
      throw new IllegalStateException("netlib is not on the JVM's own class path");
    }
    int slash = name.lastIndexOf('/') + 1;
    return renamed(
        code,
        name.substring(0, slash) + "InstanceBuilder",
        "dev/firesteel/internal/netlib/Provided" + name.substring(slash));
  }

  private static byte[] renamed(byte[] code, String from, String to) {
    return new String(code, StandardCharsets.ISO_8859_1)
        .replace(constant(from), constant(to))
        .getBytes(StandardCharsets.ISO_8859_1);
  }

  /** The setting {@code netlib}. */
  static String mode() {
    return SettingNames.choice("netlib", null, "auto", "always", "off");
  }

  /** A short text as a class file holds it, after its tag and its length. */
  private static String constant(String text) {
    return new String(new char[] {1, 0, (char) text.length()}) + text;
  }
}
