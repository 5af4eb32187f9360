package dev.firesteel.tests;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.firesteel.internal.spark.dataset.GpuAssignment;
import org.junit.jupiter.api.Test;

class GpuAssignmentTest {
  @Test
  void aGpuAddressIsLookedUpAmongTheVisibleDevices() {
    assertEquals(0, GpuAssignment.ordinal("1", "1"));
    assertEquals(1, GpuAssignment.ordinal("GPU-b", "GPU-a, GPU-b"));
    assertEquals(1, GpuAssignment.ordinal("1", null));
    assertEquals(1, GpuAssignment.ordinal("1", "4,5"));
    assertThrows(IllegalArgumentException.class, () -> GpuAssignment.ordinal("GPU-c", null));
  }
}
