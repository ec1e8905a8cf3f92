//! Writes files, all or nothing.

use std::io::{BufWriter, Write};
use std::path::Path;

use serde::Serialize;

use super::sync::sync;
use super::{ArrayInfo, CHECKSUM_BLOCK, Header, MAGIC, PREAMBLE, Stored, VERSION};
use crate::buffer::LINE;
use crate::{Error, Result, parallel};

/// Collects borrowed arrays, then writes them in one go.
pub struct Writer<'a> {
    header: Header,
    contents: Vec<&'a [u8]>,
}

impl<'a> Writer<'a> {
    pub fn new(kind: &str) -> Self {
        let meta = serde_json::Map::new().into();
        Self {
            header: Header { kind: kind.into(), meta, arrays: Vec::new(), data_bytes: 0 },
            contents: Vec::new(),
        }
    }

    pub fn meta(&mut self, name: &str, value: &impl Serialize) {
        self.header.meta[name] = serde_json::to_value(value).expect("settings are plain data");
    }

    pub fn meta_from_json(&mut self, json: &str) -> Result<()> {
        self.header.meta = serde_json::from_str(json).map_err(|error| Error::Invalid(error.to_string()))?;
        Ok(())
    }

    pub fn array<T: Stored>(&mut self, name: &str, values: &'a [T]) {
        self.raw_array(name, T::DTYPE, vec![values.len()], bytemuck::cast_slice(values));
    }

    pub fn raw_array(&mut self, name: &str, dtype: &str, shape: Vec<usize>, bytes: &'a [u8]) {
        let offset = self.header.data_bytes;
        self.header.arrays.push(ArrayInfo {
            name: name.into(),
            dtype: dtype.into(),
            shape,
            offset,
            bytes: bytes.len(),
        });
        self.header.data_bytes += bytes.len().next_multiple_of(LINE);
        self.contents.push(bytes);
    }

    /// Replaces the file at `path` atomically. Only its owner can read the new one.
    pub fn save(&self, path: &Path) -> Result<()> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // Fails with the system's own error where the folder is missing.
        std::fs::metadata(folder)?;
        let file = tempfile::Builder::new().prefix(".knnrs-").suffix(".partial").tempfile_in(folder)?;
        self.write(&mut BufWriter::new(file.as_file()))?;
        sync(file.as_file())?;
        file.persist(path).map_err(|failure| failure.error)?;
        Ok(())
    }

    pub fn write(&self, out: &mut impl Write) -> Result<()> {
        let mut header = serde_json::to_vec(&self.header).map_err(std::io::Error::other)?;
        header.resize((PREAMBLE + header.len()).next_multiple_of(LINE) - PREAMBLE, b' ');
        let header_bytes = u32::try_from(header.len()).map_err(std::io::Error::other)?;
        out.write_all(&MAGIC)?;
        out.write_all(bytemuck::cast_slice(&[VERSION, header_bytes, crc32fast::hash(&header)]))?;
        out.write_all(&header)?;

        let mut checksums = Checksums::default();
        for bytes in &self.contents {
            let padding = &[0; LINE][..bytes.len().next_multiple_of(LINE) - bytes.len()];
            for piece in bytes.chunks(1 << 20).chain([padding]) {
                parallel::checkpoint()?;
                checksums.feed(piece);
                out.write_all(piece)?;
            }
        }
        out.write_all(bytemuck::cast_slice(&checksums.of_blocks))?;
        Ok(out.flush()?)
    }
}

#[derive(Default)]
struct Checksums {
    of_blocks: Vec<u32>,
    fed: usize,
}

impl Checksums {
    fn feed(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (piece, rest) = bytes.split_at(bytes.len().min(CHECKSUM_BLOCK - self.fed % CHECKSUM_BLOCK));
            self.of_blocks.resize(self.fed / CHECKSUM_BLOCK + 1, 0);
            let checksum = &mut self.of_blocks[self.fed / CHECKSUM_BLOCK];
            let mut hasher = crc32fast::Hasher::new_with_initial(*checksum);
            hasher.update(piece);
            *checksum = hasher.finalize();
            self.fed += piece.len();
            bytes = rest;
        }
    }
}
