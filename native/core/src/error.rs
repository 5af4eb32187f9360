/// The result of anything in Firesteel that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Every way a call can fail. Each variant becomes one Java exception.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The named argument was null.
    #[error("{0} is null")]
    Null(&'static str),
    /// A shape, stride, offset, length or setting was wrong.
    #[error("{0}")]
    InvalidArgument(String),
    /// The named object was used after it was closed.
    #[error("the {0} is closed")]
    Closed(&'static str),
    /// The call would break the terms of a lease.
    #[error("{0}")]
    Leased(String),
    /// The GPU, or a library that it needs, is not there. Says why, and how to mend it.
    #[error("{0}")]
    Unavailable(String),
    /// A call into a CUDA library failed.
    #[error("{call} failed with code {code}: {detail}")]
    Cuda {
        /// The CUDA function that failed.
        call: &'static str,
        /// The call's status code.
        code: i32,
        /// The status's name, and whatever else the library said.
        detail: String,
    },
    /// A kernel faulted, after which CUDA refuses all work. Holds the call that found that out.
    #[error(
        "the CUDA context is poisoned, because a kernel faulted: {0}. What was on that GPU is \
         lost, and this process cannot use it again"
    )]
    Poisoned(String),
    /// Device or native host memory ran out.
    #[error("{0}")]
    OutOfMemory(String),
    /// Rows could not be written to a disk, or read back.
    #[error("{0}")]
    Disk(String),
    /// A factorization's iteration did not converge.
    #[error("{0}")]
    Unconverged(String),
    /// A fault in Firesteel itself.
    #[error("{0}")]
    Internal(String),
}

impl Error {
    /// Whether the same call may succeed later: memory was short, or other processes had the GPU.
    pub fn may_pass(&self) -> bool {
        // The driver's statuses for a GPU in exclusive-process mode that is taken, in its present
        // form and its older one, and for an MPS server that is not ready or is full.
        const BUSY: [i32; 5] = [46, 101, 807, 808, 809];
        match self {
            Self::Cuda { call: "cuDevicePrimaryCtxRetain", code, .. } => BUSY.contains(code),
            other => matches!(other, Self::OutOfMemory(_)),
        }
    }
}

/// Returns [`Error::InvalidArgument`] with a formatted message unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::InvalidArgument(format!($($message)+)));
        }
    };
}
