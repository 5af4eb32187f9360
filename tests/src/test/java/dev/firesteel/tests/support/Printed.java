package dev.firesteel.tests.support;

import static org.junit.jupiter.api.Assertions.fail;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.function.Consumer;
import org.junit.jupiter.api.function.Executable;

/** Catches what some work writes to one of this JVM's standard streams. */
public final class Printed {
  private Printed() {}

  public static String toOut(Executable work) {
    return caught(System.out, System::setOut, work);
  }

  public static String toErr(Executable work) {
    return caught(System.err, System::setErr, work);
  }

  private static String caught(PrintStream original, Consumer<PrintStream> set, Executable work) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    set.accept(new PrintStream(bytes, true, StandardCharsets.UTF_8));
    try {
      work.execute();
    } catch (RuntimeException | Error unchecked) {
      throw unchecked;
    } catch (Throwable checked) {
      fail(checked);
    } finally {
      set.accept(original);
    }
    return bytes.toString(StandardCharsets.UTF_8);
  }
}
