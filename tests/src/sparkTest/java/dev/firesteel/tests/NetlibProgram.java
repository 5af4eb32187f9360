package dev.firesteel.tests;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.ComputeContext;
import dev.firesteel.tests.support.Plain;
import dev.ludovic.netlib.blas.BLAS;
import dev.ludovic.netlib.blas.JavaBLAS;
import dev.ludovic.netlib.blas.NativeBLAS;
import dev.ludovic.netlib.lapack.JavaLAPACK;
import dev.ludovic.netlib.lapack.LAPACK;
import dev.ludovic.netlib.lapack.NativeLAPACK;
import java.lang.reflect.Array;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.netlib.util.intW;

/**
 * Makes each call of the provider and of netlib's own Java code, on equal arguments, and compares
 * all that they write, return or throw. Arrays have offsets and padding, which must stay as they
 * are.
 */
final class NetlibProgram {
  private final Random random = new Random(1);
  private final boolean isSingle;
  private final double tolerance;

  private NetlibProgram(boolean isSingle) {
    this.isSingle = isSingle;
    tolerance = isSingle ? 3e-3 : 1e-10;
  }

  public static void main(String[] args) {
    if (args.length > 0) {
      System.out.println("it is " + BLAS.getInstance().getClass().getSimpleName());
      return;
    }
    for (NetlibProgram program : List.of(new NetlibProgram(false), new NetlibProgram(true))) {
      for (int trial = 0; trial < 12; trial++) {
        program.multiply();
        program.solve();
        program.decompose();
      }
      program.refuse();
    }
    assertEquals(11, BLAS.getInstance().ddot(2, new double[] {1, 2}, 1, new double[] {3, 4}, 1));
    System.out.println("all calls agree");
  }

  /** An array, an offset and a leading dimension. */
  private List<Object> panel(Plain values) {
    int offset = random.nextInt(3);
    int leading = values.rows + random.nextInt(3);
    Object array =
        Array.newInstance(
            isSingle ? float.class : double.class, offset + leading * values.columns + 1);
    for (int at = 0; at < Array.getLength(array); at++) {
      int row = (at - offset) % leading;
      boolean isInside =
          at >= offset && row < values.rows && (at - offset) / leading < values.columns;
      Array.setFloat(array, at, isInside ? (float) values.get(row, (at - offset) / leading) : 77);
    }
    return List.of(array, offset, leading);
  }

  private List<Object> vector(int length) {
    return panel(Plain.of(length, 1, (i, j) -> 0)).subList(0, 2);
  }

  private Plain random(int rows, int columns) {
    return Plain.of(rows, columns, (i, j) -> random.nextGaussian());
  }

  private String oneOf(String options) {
    return options.split(" ")[random.nextInt(options.split(" ").length)];
  }

  private static Object[] flat(Object... parts) {
    return Stream.of(parts)
        .flatMap(it -> it instanceof List ? ((List<?>) it).stream() : Stream.of(it))
        .toArray();
  }

  /** Returns copies of the arguments as the call left them, and then what it threw, if anything. */
  private Object[] outcome(Class<?> type, Object library, String routine, Object[] given) {
    Object[] own = Arrays.copyOf(given, given.length + 1);
    Arrays.setAll(own, at -> copy(own[at]));
    Method method =
        Stream.of(type.getMethods())
            .filter(
                it ->
                    it.getName().equals((isSingle ? "s" : "d") + routine)
                        && it.getParameterCount() == given.length)
            .findFirst()
            .orElseThrow();
    try {
      method.invoke(library, Arrays.copyOf(own, given.length));
    } catch (InvocationTargetException | IllegalAccessException e) {
      own[given.length] = e.getCause().getClass();
    }
    return own;
  }

  private static Object copy(Object value) {
    if (value instanceof intW) {
      return new intW(((intW) value).val);
    } else if (value == null || !value.getClass().isArray()) {
      return value;
    }
    Object copy = Array.newInstance(value.getClass().getComponentType(), Array.getLength(value));
    System.arraycopy(value, 0, copy, 0, Array.getLength(value));
    return copy;
  }

  private static double[] numbers(Object value) {
    return value instanceof intW
        ? new double[] {((intW) value).val}
        : IntStream.range(0, Array.getLength(value))
            .mapToDouble(at -> Array.getDouble(value, at))
            .toArray();
  }

  /** A call that is passed on gets a native library's answer, which need not be Java's. */
  private static Object reference(boolean isBlas, boolean isTaken) {
    Object java = isBlas ? JavaBLAS.getInstance() : JavaLAPACK.getInstance();
    try {
      return isTaken ? java : isBlas ? NativeBLAS.getInstance() : NativeLAPACK.getInstance();
    } catch (RuntimeException absent) {
      return java;
    }
  }

  /** Compares all but some of the arguments, and returns the provider's. */
  private Object[] check(boolean isTaken, String routine, Set<Integer> free, Object... parts) {
    Object[] given = flat(parts);
    boolean isBlas = routine.matches("gemm|syrk");
    Class<?> type = isBlas ? BLAS.class : LAPACK.class;
    Object[] expected = outcome(type, reference(isBlas, isTaken), routine, given);
    long before = calls();
    Object[] found =
        outcome(type, isBlas ? BLAS.getInstance() : LAPACK.getInstance(), routine, given);
    assertTrue(!isTaken || calls() > before, routine);
    assertEquals(expected[given.length], found[given.length], routine);
    for (int at = 0; at < given.length; at++) {
      if (given[at] != found[at] && !free.contains(at)) {
        assertArrayEquals(
            numbers(expected[at]), numbers(found[at]), tolerance, routine + ", argument " + at);
      }
    }
    return found;
  }

  private static long calls() {
    var stats = ComputeContext.shared().stats();
    return stats.cpuCalls() + LongStream.of(stats.deviceCalls()).sum();
  }

  private void multiply() {
    int m = 1 + random.nextInt(40);
    int n = 1 + random.nextInt(40);
    int k = 1 + random.nextInt(40);
    String turnA = oneOf("N T c no");
    String turnB = oneOf("N t C");
    float beta = random.nextInt(3);
    List<Object> a = panel(turnA.matches("N|no") ? random(m, k) : random(k, m));
    List<Object> b = panel(turnB.equals("N") ? random(k, n) : random(n, k));
    check(
        true,
        "gemm",
        Set.of(),
        turnA,
        turnB,
        m,
        n,
        k,
        2f,
        a,
        b,
        beta,
        panel(Plain.of(m, n, (i, j) -> beta == 0 ? Double.NaN : i - j)));
    check(
        true,
        "syrk",
        Set.of(),
        oneOf("U l"),
        turnA,
        m,
        k,
        2f,
        a,
        beta,
        panel(Plain.of(m, m, (i, j) -> beta == 0 ? Double.NaN : i - j)));
  }

  private void solve() {
    int n = 1 + random.nextInt(30);
    int turn = random.nextInt(n);
    Plain a = Plain.of(n, n, (i, j) -> (i + turn) % n == j ? 20 : random.nextGaussian());
    List<Object> pivots = List.of(new int[n + 1], 1);
    Object[] lu = check(true, "getrf", Set.of(), n, n, panel(a), pivots, new intW(9));
    check(true, "getri", Set.of(6), n, Arrays.asList(lu).subList(2, 7), vector(n), n, new intW(9));
    check(true, "gesv", Set.of(), n, 3, panel(a), pivots, panel(random(n, 3)), new intW(9));
    Plain positive = a.multiply(a.transpose());
    String part = oneOf("U L");
    check(true, "potrf", Set.of(), part, n, panel(half(positive, part)), new intW(9));
  }

  private static Plain half(Plain whole, String part) {
    return Plain.of(
        whole.rows,
        whole.rows,
        (i, j) -> i == j || i > j == part.equals("L") ? whole.get(i, j) : Double.NaN);
  }

  private static Plain read(Object[] arguments, int at, int rows, int columns) {
    double[] all = numbers(arguments[at]);
    int leading = columns == 1 ? 0 : (Integer) arguments[at + 2];
    return Plain.of(rows, columns, (i, j) -> all[(Integer) arguments[at + 1] + i + j * leading]);
  }

  private void assertOrthonormal(Plain x) {
    assertArrayEquals(
        Plain.of(x.columns, x.columns, (i, j) -> i == j ? 1 : 0).toArray(),
        x.transpose().multiply(x).toArray(),
        tolerance);
  }

  /** Vectors may have either sign, so they are checked by what they multiply to. */
  private void decompose() {
    int m = 1 + random.nextInt(25);
    int n = 1 + random.nextInt(25);
    Plain a = random(m, n).with(Plain.of(1, 1, (i, j) -> 0), (x, none) -> (float) x);
    Plain symmetric =
        a.multiply(a.transpose()).with(a.multiply(a.transpose()), (x, same) -> (float) x);
    String part = oneOf("U L");
    Object[] eigen =
        check(
            true,
            "syev",
            Set.of(3, 8),
            "V",
            part,
            m,
            panel(half(symmetric, part)),
            vector(m),
            vector(3 * m),
            3 * m,
            new intW(9));
    Plain vectors = read(eigen, 3, m, m);
    assertOrthonormal(vectors);
    Plain scaled = vectors.with(read(eigen, 6, m, 1).transpose(), (x, y) -> x * y);
    assertArrayEquals(
        symmetric.toArray(), scaled.multiply(vectors.transpose()).toArray(), tolerance);

    int k = Math.min(m, n);
    String job = oneOf("A S");
    int[] sides = job.equals("A") ? new int[] {m, n} : new int[] {k, k};
    Object[] svd =
        check(
            true,
            "gesdd",
            Set.of(3, 8, 11, 14, 17),
            job,
            m,
            n,
            panel(a),
            vector(k),
            // netlib 3.2.0 asks for room for a whole U, even if it writes a thin one.
            panel(random(m, m)),
            panel(random(sides[1], n)),
            vector(9000),
            9000,
            new int[8 * k],
            0,
            new intW(9));
    Plain u = read(svd, 8, m, sides[0]);
    Plain vt =
        Plain.of(
            sides[1], n, (i, j) -> numbers(svd[11])[(Integer) svd[12] + i + j * (Integer) svd[13]]);
    assertOrthonormal(u);
    assertOrthonormal(vt.transpose());
    Plain left = u.columnRange(0, k).with(read(svd, 6, k, 1).transpose(), (x, y) -> x * y);
    assertArrayEquals(a.toArray(), left.multiply(vt.rowRange(0, k)).toArray(), tolerance);
  }

  private void refuse() {
    Plain ones = Plain.of(3, 3, (i, j) -> 1);
    List<Object> a = panel(ones);
    check(false, "gemm", Set.of(), "X", "N", 3, 3, 3, 1f, a, a, 0f, panel(ones));
    check(false, "gemm", Set.of(), "N", "N", 3, 3, 9, 1f, a, a, 0f, panel(ones));
    check(false, "gemm", Set.of(), "N", "N", 3, 3, 3, 1f, a, a, 0f, a.get(0), 0, 2);
    check(
        false,
        "gemm",
        Set.of(),
        "N",
        "N",
        3,
        3,
        3,
        0f,
        panel(Plain.of(3, 3, (i, j) -> Double.NaN)),
        a,
        2f,
        panel(ones));
    check(false, "getrf", Set.of(), 3, 3, a, new int[3], 0, new intW(9));
    check(false, "getrf", Set.of(), 3, 2, a, new int[3], 0, new intW(9));
    check(
        false,
        "getri",
        Set.of(6),
        3,
        panel(Plain.of(3, 3, (i, j) -> 0)),
        new int[] {1, 2, 3},
        0,
        vector(3),
        3,
        new intW(9));
    check(false, "potrf", Set.of(), "L", 3, a, new intW(9));
    check(false, "syev", Set.of(), "V", "L", 3, a, vector(3), vector(1), -1, new intW(9));
  }
}
