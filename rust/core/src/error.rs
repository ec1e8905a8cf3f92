//! Everything that can go wrong, in kinds that a caller can tell apart.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("cannot allocate {0} bytes")]
    OutOfMemory(usize),
    #[error("interrupted")]
    Interrupted,
    #[error("the file is damaged: {0}")]
    Corrupt(String),
    #[error("the file is cut short: it has {found} of {expected} bytes")]
    Truncated { found: u64, expected: u64 },
    #[error("the file has format version {found}, newer than this knnrs reads ({supported}): upgrade knnrs")]
    NewerVersion { found: u32, supported: u32 },
    #[error("the file holds a {found:?}, not a {expected:?}")]
    WrongKind { found: String, expected: String },
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// Returns [`Error::Invalid`] with the formatted message unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)).into());
        }
    };
}

/// Checks something that holds for every file that knnrs writes.
pub(crate) fn intact(holds: bool, fault: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Corrupt(fault.into())) }
}
