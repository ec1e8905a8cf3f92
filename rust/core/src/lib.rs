//! Nearest-neighbour scans and indexes. ARCHITECTURE.md describes how the modules fit together.

#[cfg(target_endian = "big")]
compile_error!("knnrs maps little-endian files straight into memory");

pub mod boxes;
pub mod buffer;
pub mod error;
pub mod file;
pub mod grouped;
pub mod parallel;
#[cfg(test)]
mod testing;
pub mod vote;

pub use error::{Error, Result};
