package dev.firesteel.tests;

import static dev.firesteel.tests.support.Checks.assertContains;
import static org.junit.jupiter.api.Assertions.assertFalse;

import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.Resources;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The provider under the agent, with this Spark's netlib and nothing else of Spark's. */
class NetlibTest {
  private static String run(String first, String setting, String... arguments) {
    String classPath =
        Stream.of(System.getProperty("java.class.path").split(":"))
            .filter(jar -> jar.matches(".*/(firesteel-|blas|lapack|arpack|core-1|f2j)[^/]*"))
            .collect(Collectors.joining(":", first + ":", ""));
    return new ChildJvm()
        .options("-ea", "-javaagent:" + ChildJvm.JAR, "-Dfiresteel.netlib=" + setting)
        .options("-cp", classPath, NetlibProgram.class.getName())
        .options(arguments)
        .run();
  }

  @Test
  void everyRoutineKeepsNetlibsMeaning(@TempDir Path empty) {
    assertContains(run(empty.toString(), " Always"), "all calls agree");
  }

  @Test
  @OnOneSpark
  void theSettingAndAnUnknownVersionLeaveNetlibAlone(@TempDir Path folder) throws IOException {
    assertContains(run(folder.toString(), "auto", "name"), "it is ProvidedBLAS");
    assertFalse(run(folder.toString(), "off", "name").contains("Provided"));
    assertContains(run(folder.toString(), "no", "name"), "netlib is \"no\", but must be");

    String file = "dev/ludovic/netlib/blas/BLAS.class";
    byte[] changed = Resources.bytes(file);
    // The class file's minor version means nothing before Java 12.
    changed[5]++;
    Files.createDirectories(folder.resolve(file).getParent());
    Files.write(folder.resolve(file), changed);
    String output = run(folder.toString(), "auto", "name");
    assertContains(output, "left dev.ludovic.netlib.blas.BLAS alone", "this is another version");
    assertFalse(output.contains("Provided"), output);
  }
}
