package dev.firesteel.tests.context;

import dev.firesteel.ComputeContext;
import dev.firesteel.tests.support.Probe;
import dev.firesteel.tests.support.Resources;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.util.Arrays;

/** For a child JVM: uses the jar through two class loaders, then lets go of both. */
final class TwoLoaders {
  private TwoLoaders() {}

  public static void main(String[] args) throws Exception {
    useBoth();
    for (int attempt = 0; attempt < 600 && helperThreads() > 0; attempt++) {
      System.gc();
      Thread.sleep(50);
    }
    System.out.println(helperThreads() + " helpers");
  }

  private static void useBoth() throws Exception {
    URL[] path = {
      Resources.origin(ComputeContext.class).toUri().toURL(),
      Resources.origin(Probe.class).toUri().toURL()
    };
    try (URLClassLoader first = new URLClassLoader(path, ClassLoader.getPlatformClassLoader());
        URLClassLoader second = new URLClassLoader(path, ClassLoader.getPlatformClassLoader())) {
      for (ClassLoader loader : new ClassLoader[] {first, second, first}) {
        Method take = loader.loadClass(Probe.class.getName()).getMethod("take", String.class);
        System.out.println(take.invoke(null, "large") + " " + take.invoke(null, "score"));
      }
      System.out.println(helperThreads() + " helpers");
    }
  }

  private static long helperThreads() {
    return Arrays.stream(new File("/proc/self/task").listFiles())
        .filter(TwoLoaders::isHelper)
        .count();
  }

  private static boolean isHelper(File task) {
    try {
      return Files.readString(task.toPath().resolve("comm")).matches("firesteel-\\d+\n");
    } catch (IOException hasEnded) {
      return false;
    }
  }
}
