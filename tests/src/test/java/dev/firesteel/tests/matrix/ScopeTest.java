package dev.firesteel.tests.matrix;

import static dev.firesteel.tests.support.Checks.assertContains;
import static dev.firesteel.tests.support.Checks.resident;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.firesteel.ComputeContext;
import dev.firesteel.Lu;
import dev.firesteel.MatrixScope;
import dev.firesteel.ResidentMatrix;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/** What a scope closes, what it leaves, and what a matrix says after it. */
@SuppressWarnings("try")
class ScopeTest extends MatrixFixture {
  private static String refusal(Runnable use) {
    return assertThrows(IllegalStateException.class, use::run).getMessage();
  }

  @Test
  void anExpressionLeavesOnlyWhatIsKept() {
    ResidentMatrix x = row(-1, 2);
    long before = resident(context);
    ResidentMatrix kept;
    try (MatrixScope scope = context.scope()) {
      kept = scope.keep(x.multiply(2).add(x).relu());
      x.transpose().multiply(x).toSparse().transpose().toDense().svd();
    }
    assertArrayEquals(new double[] {0, 6}, kept.toDoubleArray());
    kept.close();
    assertEquals(before, resident(context));
  }

  @Test
  void aLaterUseSaysWhereTheScopeEnded() {
    List<Runnable> uses = new ArrayList<>();
    ResidentMatrix early;
    try (MatrixScope scope = context.scope()) {
      ResidentMatrix x = row(3);
      uses.addAll(List.of(x::sum, x.lu()::logDeterminant, x.toSparse()::toDense, x.qr().q()::rows));
      uses.add(() -> row(1).add(x));
      early = row(1);
      early.close();
    }
    for (Runnable use : uses) {
      assertContains(
          refusal(use),
          "its MatrixScope ended at",
          "aLaterUseSaysWhereTheScopeEnded(ScopeTest.java:");
    }
    assertEquals("the ResidentMatrix is closed", refusal(early::sum));
  }

  @Test
  void keepingPassesToTheNextScopeOut() {
    ResidentMatrix old = row(1);
    ResidentMatrix once;
    Lu twice;
    ResidentMatrix direct;
    try (MatrixScope outer = context.scope()) {
      ResidentMatrix outers = row(2);
      try (MatrixScope inner = context.scope()) {
        once = inner.keep(old.add(1));
        twice = inner.keep(outers.lu());
        direct = outer.keep(old.add(5));
        inner.keep(old);
        inner.keep(outers);
      }
      assertEquals(4, once.add(outers).sum());
      outer.keep(twice);
    }
    refusal(once::sum);
    assertEquals(3, twice.solve(direct).add(old).sum() - 1);
  }

  @Test
  void aScopeSeesOnlyItsThreadAndContext() {
    ResidentMatrix[] others = new ResidentMatrix[2];
    try (MatrixScope scope = context.scope()) {
      ResidentMatrix own = row(1);
      others[0] = ComputeContext.shared().matrix(1, 1, new double[] {2});
      others[1] =
          CompletableFuture.supplyAsync(() -> own.add(2), work -> new Thread(work).start()).join();
      for (Runnable misuse : List.<Runnable>of(scope::close, () -> scope.keep(own))) {
        String message =
            CompletableFuture.supplyAsync(() -> refusal(misuse), work -> new Thread(work).start())
                .join();
        assertContains(message, "belongs to the thread");
      }
    }
    assertEquals(5, others[0].sum() + others[1].sum());
    others[0].close();
  }

  @Test
  void closingAScopeClosesThoseInsideIt() {
    MatrixScope outer = context.scope();
    MatrixScope inner = context.scope();
    ResidentMatrix x = row(1);
    outer.close();
    refusal(x::sum);
    ResidentMatrix later = row(2);
    inner.close();
    outer.close();
    assertEquals("the MatrixScope is closed", refusal(() -> inner.keep(later)));
    assertEquals(2, later.sum());
  }
}
