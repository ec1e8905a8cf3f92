//! Arrays that start on a cache line, fail softly when memory runs out, and may live in a mapped file.

use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::sync::Arc;

use bytemuck::Pod;
use memmap2::MmapMut;

use crate::{Error, Result};

pub const LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

pub type SharedBytes = Arc<dyn Deref<Target = [u8]> + Send + Sync>;

enum Backing {
    Empty,
    /// The bytes from this offset on. Asking the allocator for alignment takes several times as long.
    Heap(Vec<u8>, usize),
    Pages(MmapMut),
    Shared(SharedBytes, Range<usize>),
}

/// A growable array. One that is backed by a file is copied when it first changes.
pub struct Buffer<T> {
    backing: Backing,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub fn zeroed(len: usize) -> Result<Self> {
        let bytes = len.saturating_mul(size_of::<T>());
        let backing = if bytes == 0 {
            Backing::Empty
        } else if bytes < HUGE_PAGE {
            let heap = vec![0; bytes + LINE];
            let offset = heap.as_ptr().addr().wrapping_neg() % LINE;
            Backing::Heap(heap, offset)
        } else {
            let pages = MmapMut::map_anon(bytes).map_err(|_| Error::OutOfMemory(bytes))?;
            // Huge pages spare most page faults and TLB misses; without them it is only slower.
            #[cfg(target_os = "linux")]
            let _ = pages.advise(memmap2::Advice::HugePage);
            Backing::Pages(pages)
        };
        Ok(Self { backing, len, element: PhantomData })
    }

    pub fn copy_of(values: &[T]) -> Result<Self> {
        let mut buffer = Self::zeroed(values.len())?;
        buffer.edit()?.copy_from_slice(values);
        Ok(buffer)
    }

    /// Views `range` of `bytes`, which must be aligned for `T`.
    pub(crate) fn shared(bytes: SharedBytes, range: Range<usize>) -> Self {
        Self {
            len: range.len() / size_of::<T>(),
            backing: Backing::Shared(bytes, range),
            element: PhantomData,
        }
    }

    pub fn edit(&mut self) -> Result<&mut [T]> {
        if matches!(self.backing, Backing::Shared(..)) {
            *self = Self::copy_of(self)?;
        }
        let bytes = match &mut self.backing {
            Backing::Empty => bytemuck::cast_slice_mut::<u128, u8>(&mut []),
            Backing::Heap(heap, offset) => &mut heap[*offset..],
            Backing::Pages(pages) => &mut pages[..],
            Backing::Shared(..) => unreachable!("copied above"),
        };
        Ok(bytemuck::cast_slice_mut(&mut bytes[..self.len * size_of::<T>()]))
    }

    /// Makes sure that `additional` elements fit, in amortised constant time each.
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        if self.len + additional > self.bytes().len() / size_of::<T>() {
            let mut larger = Self::zeroed(self.len + additional.max(self.len / 2))?;
            larger.edit()?[..self.len].copy_from_slice(self);
            self.backing = larger.backing;
        }
        Ok(())
    }

    /// Lengthens the buffer with zeros to at least `len`, and returns all of it.
    pub fn grow_to(&mut self, len: usize) -> Result<&mut [T]> {
        self.reserve(len.saturating_sub(self.len))?;
        self.len = self.len.max(len);
        self.edit()
    }

    pub fn extend(&mut self, values: &[T]) -> Result<()> {
        let start = self.len;
        self.grow_to(start + values.len())?[start..].copy_from_slice(values);
        Ok(())
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        match &self.backing {
            Backing::Empty => bytemuck::cast_slice::<u128, u8>(&[]),
            Backing::Heap(heap, offset) => &heap[*offset..],
            Backing::Pages(pages) => pages,
            Backing::Shared(bytes, range) => &bytes[range.clone()],
        }
    }
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self { backing: Backing::Empty, len: 0, element: PhantomData }
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.bytes()[..self.len * size_of::<T>()])
    }
}

/// Makes room in a vector whose size the user decides, without aborting if there is none.
pub fn reserve<T>(values: &mut Vec<T>, additional: usize) -> Result<()> {
    values.try_reserve(additional).map_err(|_| Error::OutOfMemory(additional.saturating_mul(size_of::<T>())))
}

/// Fails unless the process may have so much more. Small allocations abort where they fail, so work that
/// makes many of them asks first.
pub fn require_memory(bytes: usize) -> Result<()> {
    // The allocator takes its memory in pieces, and threads need stacks.
    const SLACK: usize = 32 << 20;
    if bytes < HUGE_PAGE {
        return Ok(());
    }
    let untouched = memmap2::MmapOptions::new().len(bytes.saturating_add(SLACK)).no_reserve_swap().map_anon();
    untouched.map(drop).map_err(|_| Error::OutOfMemory(bytes))
}
