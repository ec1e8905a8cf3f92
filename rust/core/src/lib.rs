//! Nearest-neighbour scans and indexes. ARCHITECTURE.md describes how the modules fit together.

#[cfg(target_endian = "big")]
compile_error!("knnrs maps little-endian files straight into memory");

pub mod buffer;
pub mod cell_lists;
pub mod error;
pub mod file;
pub mod index;
pub mod kmeans;
mod metric;
pub mod pairwise;
pub mod parallel;
pub mod primitives;
mod projection;
mod random;
mod rows;
mod scan;
pub mod search;
pub mod sets;
mod simd;
pub mod spheres;
#[cfg(test)]
mod testing;
pub mod vote;

pub use error::{Error, Result};
pub use half::f16;
pub use metric::Metric;
pub use rows::{CowRows, Dtype, Element, Matrix, Rows};
pub use simd::Level;
