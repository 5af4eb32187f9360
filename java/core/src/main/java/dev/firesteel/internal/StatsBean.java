package dev.firesteel.internal;

import dev.firesteel.Stats.Activity;
import dev.firesteel.StatsMXBean;
import java.lang.management.ManagementFactory;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.ToLongFunction;
import javax.management.InstanceAlreadyExistsException;
import javax.management.JMException;
import javax.management.ObjectName;

/** A context's live counters in the platform's MBean server. It keeps no context alive. */
public final class StatsBean implements StatsMXBean {
  private static final Map<Long, ObjectName> NAMES = new ConcurrentHashMap<>();
  private static final AtomicLong LAST_NUMBER = new AtomicLong();

  private final long context;

  private StatsBean(long context) {
    this.context = context;
  }

  /** Does nothing for a context that is there already. */
  public static void publish(long context) {
    NAMES.computeIfAbsent(context, StatsBean::register);
  }

  /** Skips numbers that are taken, since another class loader may have contexts too. */
  private static ObjectName register(long context) {
    while (true) {
      long number = LAST_NUMBER.incrementAndGet();
      try {
        ObjectName name = new ObjectName("dev.firesteel:type=ComputeContext,id=" + number);
        ManagementFactory.getPlatformMBeanServer().registerMBean(new StatsBean(context), name);
        return name;
      } catch (InstanceAlreadyExistsException taken) {
        continue;
      } catch (JMException e) {
        warn(e);
        return null;
      }
    }
  }

  public static void withdraw(long context) {
    ObjectName name = NAMES.remove(context);
    try {
      if (name != null) {
        ManagementFactory.getPlatformMBeanServer().unregisterMBean(name);
      }
    } catch (JMException e) {
      warn(e);
    }
  }

  private static void warn(JMException cause) {
    System.getLogger("dev.firesteel")
        .log(System.Logger.Level.WARNING, "The MBean server refused a change", cause);
  }

  private static Map<String, Long> byActivity(ToLongFunction<Activity> counter) {
    Map<String, Long> all = new LinkedHashMap<>();
    for (Activity activity : Activity.values()) {
      all.put(activity.name(), counter.applyAsLong(activity));
    }
    return all;
  }

  @Override
  public long getCpuCalls() {
    return new Counters(context).cpuCalls;
  }

  @Override
  public long[] getDeviceCalls() {
    return new Counters(context).deviceCalls();
  }

  @Override
  public long getHostBytes() {
    return new Counters(context).hostBytes;
  }

  @Override
  public long getPageLockedBytes() {
    return new Counters(context).pageLockedBytes;
  }

  @Override
  public long getDeviceBytes() {
    return new Counters(context).deviceBytes;
  }

  @Override
  public long getResidentHostBytes() {
    return new Counters(context).residentHostBytes;
  }

  @Override
  public long getResidentDeviceBytes() {
    return new Counters(context).residentDeviceBytes;
  }

  @Override
  public Map<String, Long> getCounts() {
    return byActivity(new Counters(context)::count);
  }

  @Override
  public Map<String, Long> getBytes() {
    return byActivity(new Counters(context)::bytes);
  }

  @Override
  public Map<String, Long> getNanos() {
    return byActivity(new Counters(context)::nanos);
  }
}
