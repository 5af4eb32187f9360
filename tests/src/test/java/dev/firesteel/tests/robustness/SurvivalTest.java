package dev.firesteel.tests.robustness;

import static dev.firesteel.tests.support.Checks.assertContains;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.firesteel.Backend;
import dev.firesteel.Blas;
import dev.firesteel.ComputeContext;
import dev.firesteel.InternalException;
import dev.firesteel.Precision;
import dev.firesteel.internal.loading.NativeLibrary;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.Gemm;
import dev.firesteel.tests.support.OnBothBackEnds;
import dev.firesteel.tests.support.Probe;
import org.junit.jupiter.api.Test;

/** Failures that would end the JVM if nothing caught them. */
class SurvivalTest {
  @Test
  void aPanicBecomesAnException() {
    Blas blas = ComputeContext.shared().blas();
    Exception e = assertThrows(InternalException.class, NativeLibrary::panic);
    assertEquals("native code panicked: on request", e.getMessage());
    Gemm.packed(2, 3, 4).verify(blas, Precision.F64);
  }

  @Test
  void aResultTooLargeForTheHeapIsTheJvmsOwnError() {
    String output =
        new ChildJvm().options("-Xmx64m", "-Xcheck:jni").run(Probe.class, "huge", "small");
    assertContains(output, "huge: java.lang.OutOfMemoryError: Java heap space\nsmall: right");
  }

  @OnBothBackEnds
  void callsAtTheEndOfTheStackThrowOrWorkAndLeakNothing(Backend backend) {
    Checks.on(backend);
    ChildJvm jvm = new ChildJvm().backend(backend.name()).options("-Xss256k");
    assertContains(jvm.run(StackEnd.class), "survived");
  }
}
