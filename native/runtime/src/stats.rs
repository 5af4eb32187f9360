//! What a context counts.

use std::ops::Index;
use std::sync::Arc;

use firesteel_core::{Meter, Named, Reading, named_enum};

named_enum! {
    /// Something that is metered. `dev.firesteel.Stats.Activity` describes each.
    #[expect(missing_docs)]
    pub enum Activity {
        Allocation,
        Free,
        DriverAllocation,
        Upload,
        Download,
        Eviction,
        Collection,
        Fallback,
        Startup,
    }
}

const ACTIVITIES: usize = Activity::ALL.len();

/// A meter for each activity. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Meters([Arc<Meter>; ACTIVITIES]);

impl Meters {
    pub(crate) fn read(&self) -> [Reading; ACTIVITIES] {
        self.0.each_ref().map(|meter| meter.read())
    }
}

impl Index<Activity> for Meters {
    type Output = Arc<Meter>;

    fn index(&self, activity: Activity) -> &Arc<Meter> {
        &self.0[activity as usize]
    }
}

/// A snapshot of a context's counters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Calls that the CPU computed.
    pub cpu_calls: u64,
    /// Page-locked memory: staging over all devices, and buffers.
    pub page_locked_bytes: usize,
    /// All native host memory: staging, scratch and resident data.
    pub host_bytes: usize,
    /// Workspaces and slabs, over all devices.
    pub device_bytes: usize,
    /// The part of the host memory that holds resident data.
    pub resident_host_bytes: usize,
    /// The part of the device memory that holds resident data.
    pub resident_device_bytes: usize,
    /// A reading for each [`Activity`].
    pub(crate) activities: [Reading; ACTIVITIES],
    /// Calls that each device took part in. Empty until the devices have been looked for.
    pub device_calls: Vec<u64>,
}

impl Index<Activity> for Stats {
    type Output = Reading;

    fn index(&self, activity: Activity) -> &Reading {
        &self.activities[activity as usize]
    }
}
