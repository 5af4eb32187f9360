use std::sync::Arc;

use firesteel_core::{Error, Result};
use parking_lot::RwLock;

/// Objects that Java refers to by number. A stale or invented number is an error, never a pointer.
pub struct HandleTable<T> {
    kind: &'static str,
    slots: RwLock<Slots<T>>,
}

struct Slots<T> {
    entries: Vec<Entry<T>>,
    /// The entries that can take another object.
    vacant: Vec<usize>,
}

impl<T> Slots<T> {
    fn take_if(&mut self, index: usize, condition: impl FnOnce(u32, &T) -> bool) -> Option<Arc<T>> {
        let Entry { generation, object } = self.entries.get_mut(index)?;
        let object = object.take_if(|object| condition(*generation, object))?;
        self.vacant.extend((*generation < u32::MAX).then_some(index));
        Some(object)
    }
}

struct Entry<T> {
    /// Counts the objects that have lived here. It starts at 1, so no handle is 0.
    generation: u32,
    object: Option<Arc<T>>,
}

impl<T> HandleTable<T> {
    /// An empty table. `kind` names its objects in errors.
    pub const fn new(kind: &'static str) -> Self {
        Self { kind, slots: RwLock::new(Slots { entries: Vec::new(), vacant: Vec::new() }) }
    }

    /// Stores an object and returns its handle.
    pub fn insert(&self, object: Arc<T>) -> u64 {
        let Slots { entries, vacant } = &mut *self.slots.write();
        let index = vacant.pop().unwrap_or_else(|| {
            entries.push(Entry { generation: 0, object: None });
            entries.len() - 1
        });
        let generation = entries[index].generation + 1;
        entries[index] = Entry { generation, object: Some(object) };
        u64::from(generation) << 32 | index as u64
    }

    /// The object, which stays alive for the caller even if it is removed meanwhile.
    pub fn get(&self, handle: u64) -> Result<Arc<T>> {
        let (generation, index) = split(handle);
        let entries = &self.slots.read().entries;
        let entry = entries.get(index).filter(|entry| entry.generation == generation);
        entry.and_then(|entry| entry.object.clone()).ok_or(Error::Closed(self.kind))
    }

    /// Takes the object out, if it is still there. The caller drops it, outside the lock.
    pub fn remove(&self, handle: u64) -> Option<Arc<T>> {
        let (generation, index) = split(handle);
        self.slots.write().take_if(index, |present, _| present == generation)
    }

    /// Takes out every object that meets a condition.
    pub fn remove_all(&self, condition: impl Fn(&T) -> bool) -> Vec<Arc<T>> {
        let mut slots = self.slots.write();
        (0..slots.entries.len())
            .filter_map(|index| slots.take_if(index, |_, object| condition(object)))
            .collect()
    }
}

fn split(handle: u64) -> (u32, usize) {
    ((handle >> 32) as u32, handle as u32 as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stale_handle_never_reaches_the_next_occupant() {
        let table = HandleTable::new("thing");
        let first = table.insert(Arc::new("first"));
        assert_eq!(table.remove(first).as_deref(), Some(&"first"));
        let second = table.insert(Arc::new("second"));

        for bad in [first, 0, u64::MAX] {
            assert_eq!(table.get(bad), Err(Error::Closed("thing")));
            assert_eq!(table.remove(bad), None);
        }
        assert_eq!(*table.get(second).unwrap(), "second");
    }
}
