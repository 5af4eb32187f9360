//! Takes signals back from NVRTC.
//!
//! For much of its first compilation NVRTC handles SIGINT and SIGTERM itself, by ending the process
//! at once, so no shutdown hook runs. Nothing turns that off.

use std::ffi::{c_int, c_void};
use std::{mem, ptr};

use parking_lot::Mutex;

use crate::library::file_of;

/// The signals that NVRTC takes. It ignores the last, so only the others show that it has been at
/// work.
const TAKEN: [c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGXFSZ];

/// The program's own actions, as last seen.
static OWN: Mutex<Option<[libc::sigaction; 3]>> = Mutex::new(None);

/// Notes the program's actions, or puts them back if a library has replaced them.
pub(crate) fn reclaim_from(library: &str) {
    let mut own = OWN.lock();
    // Last first, so that a change between the readings cannot pass for the program's.
    let mut current = [TAKEN[2], TAKEN[1], TAKEN[0]].map(action_of);
    current.reverse();
    let is_foreign =
        |action: &libc::sigaction| file_of(action.sa_sigaction as *const c_void) == library;
    if !current.iter().any(is_foreign) {
        *own = Some(current);
        return;
    }
    for (signal, action) in TAKEN.into_iter().zip(own.iter().flatten()) {
        // SAFETY: this very action was the process's a moment ago.
        unsafe { libc::sigaction(signal, action, ptr::null_mut()) };
    }
}

fn action_of(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are a valid action, and with no new one the call only reads.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut action);
        action
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_librarys_handler_is_replaced_by_the_programs_latest() {
        let foreign = libc::getpid as *const c_void;
        // SAFETY: `getpid` does no harm as a handler.
        let set = |handler| unsafe { libc::signal(libc::SIGINT, handler) };
        for own in [libc::SIG_IGN, libc::SIG_DFL] {
            set(own);
            reclaim_from(&file_of(foreign));
            assert_eq!(set(foreign.addr()), own);
            reclaim_from(&file_of(foreign));
            assert_eq!(action_of(libc::SIGINT).sa_sigaction, own);
        }
    }
}
