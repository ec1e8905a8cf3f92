//! The one file format: named arrays under a JSON header. docs/formats.md gives the layout.

mod read;
mod sync;
#[cfg(test)]
mod tests;
mod write;

use bytemuck::Pod;
use serde::{Deserialize, Serialize};

pub use read::Reader;
pub use write::Writer;

const MAGIC: [u8; 8] = *b"\x89KNNRS\r\n";
const VERSION: u32 = 1;
/// The magic, then the version, the header's length and the header's checksum as `u32`.
const PREAMBLE: usize = 20;
/// The data has one checksum for each run of this many bytes.
const CHECKSUM_BLOCK: usize = 16 << 10;

#[derive(Serialize, Deserialize)]
struct Header {
    kind: String,
    meta: serde_json::Value,
    arrays: Vec<ArrayInfo>,
    data_bytes: usize,
}

/// Where an array lies in the data, and how NumPy would describe it.
#[derive(Clone, Serialize, Deserialize)]
pub struct ArrayInfo {
    pub name: String,
    pub dtype: String,
    pub shape: Vec<usize>,
    offset: usize,
    pub bytes: usize,
}

/// A type that arrays in a file can have.
pub trait Stored: Pod {
    const DTYPE: &'static str;
}

macro_rules! stored {
    ($($type:ty => $dtype:literal),*) => {
        $(impl Stored for $type {
            const DTYPE: &'static str = $dtype;
        })*
    };
}

stored!(u8 => "|u1", u32 => "<u4", u64 => "<u8", i8 => "|i1", i32 => "<i4", i64 => "<i8");
stored!(half::f16 => "<f2", f32 => "<f4", f64 => "<f8");
