package dev.firesteel.tests;

import static dev.firesteel.tests.support.Checks.assertContains;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.ComputeContext;
import dev.firesteel.internal.jni.NativeContext;
import dev.firesteel.internal.spark.dataset.FitContexts;
import dev.firesteel.spark.LogisticRegression;
import dev.firesteel.tests.ml.Table;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import javax.management.MalformedObjectNameException;
import javax.management.ObjectName;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** A session's {@code spark.firesteel} settings, and the contexts that they open. */
class SessionSettingsTest extends LocalSession {
  private static void fit() {
    new LogisticRegression()
        .setMaxIter(1)
        .fit(Sparks.frame(spark, Table.random(1, 20, 2, 2, 1), 2, row -> false));
  }

  private static String refusalOf(String name, String value) {
    return assertThrows(
            IllegalArgumentException.class,
            () -> Sparks.with(spark, name, value, SessionSettingsTest::fit))
        .getMessage();
  }

  private static boolean isOpen(long context) {
    try {
      NativeContext.stats(context);
      return true;
    } catch (IllegalStateException closed) {
      return false;
    }
  }

  @Test
  void aMisspeltNameOrABadValueIsRefused() {
    assertContains(refusalOf("backnd", "gpu"), "spark.firesteel.backnd", "spark.firesteel.backend");
    assertContains(refusalOf("hostmemorylimit", "1g"), "spark.firesteel.hostMemoryLimit");
    assertContains(refusalOf("threads", "many"), "threads", "many");
  }

  @Test
  void newValuesLeaveNoContextsBehind() throws MalformedObjectNameException {
    ObjectName contexts = new ObjectName("dev.firesteel:type=ComputeContext,*");
    for (int size = 100; size < 105; size++) {
      String limit = size + "m";
      Runnable limited = () -> Sparks.with(spark, "hostMemoryLimit", limit, () -> fit());
      Sparks.with(spark, "jmx", "true", limited);
      // Under gpu, the solver has a context of its own.
      int open = ManagementFactory.getPlatformMBeanServer().queryNames(contexts, null).size();
      assertTrue(open == 1 || open == 2, open + " contexts");
    }
  }

  @Test
  @Timeout(60)
  void aContextClosesOnceItIsNeitherHeldNorExpected() throws InterruptedException {
    FitContexts contexts = new FitContexts(Duration.ofMillis(1));
    CountDownLatch lingerings = new CountDownLatch(3);
    Map<String, String> settings = Map.of("hostMemoryLimit", "77m");
    long context;
    try (FitContexts.Hold first = contexts.hold(settings, () -> false)) {
      context = first.context();
      try (FitContexts.Hold second =
          contexts.hold(
              settings,
              () -> {
                lingerings.countDown();
                return lingerings.getCount() > 0;
              })) {
        assertEquals(context, second.context());
      }
      contexts.hold(Map.of("hostMemoryLimit", "78m"), () -> false).close();
      assertTrue(isOpen(context));
    }
    while (isOpen(context)) {
      Thread.sleep(5);
    }
    assertEquals(0, lingerings.getCount());
  }

  @Test
  void theSharedContextIsNeverClosed() {
    ComputeContext.shared();
    FitContexts contexts = new FitContexts(Duration.ofMillis(1));
    contexts.hold(Map.of(), () -> false).close();
    contexts.hold(Map.of("hostMemoryLimit", "79m"), () -> false).close();
    assertTrue(isOpen(NativeContext.openShared()));
  }
}
