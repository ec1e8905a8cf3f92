//! Opens files without trusting them: sizes are checked first, and each block when it is first used.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::de::DeserializeOwned;

use super::{ArrayInfo, CHECKSUM_BLOCK, Header, MAGIC, PREAMBLE, Stored, VERSION};
use crate::buffer::{Buffer, LINE, SharedBytes};
use crate::error::intact;
use crate::{Error, Result, parallel};

/// Bytes between two looks for Ctrl-C.
const READ_AT_ONCE: usize = 16 << 20;

pub struct Reader {
    bytes: SharedBytes,
    header: Header,
    data_start: usize,
    verified: Vec<AtomicBool>,
}

impl Reader {
    pub fn open(path: &Path, kind: &str) -> Result<Self> {
        let file = open_file(path)?;
        // SAFETY: knnrs replaces files by renaming and never writes into one, so the mapping stays as it is.
        Self::parse(Arc::new(unsafe { memmap2::Mmap::map(&file)? }), kind)
    }

    /// Reads the whole file, so that nothing that is done to it afterwards matters.
    pub fn read(path: &Path, kind: &str) -> Result<Self> {
        let (mut file, mut magic) = (open_file(path)?, Vec::new());
        let len = file.metadata()?.len() as usize;
        file.by_ref().take(MAGIC.len() as u64).read_to_end(&mut magic)?;
        // A large file of another kind is refused unread.
        let mut bytes = Buffer::zeroed(if magic == MAGIC { len.max(MAGIC.len()) } else { magic.len() })?;
        let (start, rest) = bytes.edit()?.split_at_mut(magic.len());
        start.copy_from_slice(&magic);
        rest.chunks_mut(READ_AT_ONCE)
            .try_for_each(|run| parallel::checkpoint().and(Ok(file.read_exact(run)?)))?;
        Self::parse(Arc::new(bytes), kind)
    }

    pub fn from_bytes(bytes: &[u8], kind: &str) -> Result<Self> {
        Self::parse(Arc::new(Buffer::copy_of(bytes)?), kind)
    }

    fn parse(bytes: SharedBytes, kind: &str) -> Result<Self> {
        let found = bytes.len();
        let reaches = |expected: usize| match found >= expected {
            true => Ok(()),
            false => Err(Error::Truncated { found: found as u64, expected: expected as u64 }),
        };
        intact(
            MAGIC.starts_with(&bytes[..found.min(MAGIC.len())]),
            "it does not start as a knnrs file does",
        )?;
        reaches(PREAMBLE)?;
        let [version, header_bytes, checksum]: [u32; 3] = bytemuck::pod_read_unaligned(&bytes[8..PREAMBLE]);
        if version > VERSION {
            return Err(Error::NewerVersion { found: version, supported: VERSION });
        }
        let data_start = PREAMBLE.saturating_add(header_bytes as usize);
        intact(version > 0 && data_start.is_multiple_of(LINE), "its first bytes have changed")?;
        reaches(data_start)?;
        let text = &bytes[PREAMBLE..data_start];
        intact(matches(text, checksum), "its header does not match its checksum")?;
        let header: Header =
            serde_json::from_slice(text).map_err(|error| Error::Corrupt(error.to_string()))?;

        let blocks = header.data_bytes.div_ceil(CHECKSUM_BLOCK);
        let expected = data_start.saturating_add(header.data_bytes).saturating_add(blocks * size_of::<u32>());
        reaches(expected)?;
        intact(found == expected, "it goes on past its end")?;
        let fits = |entry: &ArrayInfo| {
            entry.offset.is_multiple_of(LINE) && entry.offset.saturating_add(entry.bytes) <= header.data_bytes
        };
        intact(header.arrays.iter().all(fits), "an array lies outside it")?;
        if header.kind != kind {
            return Err(Error::WrongKind { found: header.kind, expected: kind.into() });
        }
        let verified = (0..blocks).map(|_| AtomicBool::new(false)).collect();
        Ok(Self { bytes, header, data_start, verified })
    }

    pub fn meta<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        T::deserialize(&self.header.meta[name]).map_err(|error| Error::Corrupt(format!("{name}: {error}")))
    }

    pub fn meta_json(&self) -> String {
        self.header.meta.to_string()
    }

    pub fn entries(&self) -> &[ArrayInfo] {
        &self.header.arrays
    }

    pub fn has(&self, name: &str) -> bool {
        self.entries().iter().any(|entry| entry.name == name)
    }

    /// The named array, verified whole.
    pub fn array<T: Stored>(&self, name: &str) -> Result<Buffer<T>> {
        self.bytes(name, 0..self.entry(name)?.bytes)?;
        self.unverified_array(name)
    }

    pub fn optional_array<T: Stored>(&self, name: &str) -> Result<Option<Buffer<T>>> {
        self.has(name).then(|| self.array(name)).transpose()
    }

    /// The named array, for a caller that passes each part to [`Self::bytes`] before relying on it.
    pub fn unverified_array<T: Stored>(&self, name: &str) -> Result<Buffer<T>> {
        let entry = self.entry(name)?;
        intact(
            entry.dtype == T::DTYPE && entry.bytes.is_multiple_of(size_of::<T>()),
            "an array has the wrong type",
        )?;
        Ok(self.view(entry))
    }

    pub(crate) fn view<T: Stored>(&self, entry: &ArrayInfo) -> Buffer<T> {
        let start = self.data_start + entry.offset;
        Buffer::shared(self.bytes.clone(), start..start + entry.bytes)
    }

    /// A verified range of the named array's bytes.
    pub fn bytes(&self, name: &str, range: Range<usize>) -> Result<&[u8]> {
        let entry = self.entry(name)?;
        intact(range.start <= range.end && range.end <= entry.bytes, "an array is shorter than its shape")?;
        let (data, checksums) = self.bytes[self.data_start..].split_at(self.header.data_bytes);
        let (start, end) = (entry.offset + range.start, entry.offset + range.end);
        let blocks = start / CHECKSUM_BLOCK..end.div_ceil(CHECKSUM_BLOCK);
        if !self.verified[blocks.clone()].iter().all(|done| done.load(Relaxed)) {
            parallel::map(parallel::ranges(blocks.len(), 256), |run| {
                for block in run.map(|number| blocks.start + number) {
                    if !self.verified[block].load(Relaxed) {
                        let content =
                            &data[block * CHECKSUM_BLOCK..data.len().min((block + 1) * CHECKSUM_BLOCK)];
                        let checksum = bytemuck::pod_read_unaligned(&checksums[block * 4..][..4]);
                        intact(matches(content, checksum), "its data does not match its checksum")?;
                        self.verified[block].store(true, Relaxed);
                    }
                }
                Ok(())
            })?;
        }
        Ok(&data[start..end])
    }

    pub(crate) fn entry(&self, name: &str) -> Result<&ArrayInfo> {
        let entry = self.entries().iter().find(|entry| entry.name == name);
        entry.ok_or_else(|| Error::Corrupt(format!("it has no array {name:?}")))
    }
}

fn open_file(path: &Path) -> Result<File> {
    let file = File::open(path)?;
    if file.metadata()?.is_dir() {
        return Err(std::io::Error::from(std::io::ErrorKind::IsADirectory).into());
    }
    Ok(file)
}

/// A fuzzer cannot forge checksums, so it is let past them to reach the checks behind.
fn matches(bytes: &[u8], checksum: u32) -> bool {
    cfg!(fuzzing) || crc32fast::hash(bytes) == checksum
}
