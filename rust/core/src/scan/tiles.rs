//! Rows packed for the tile loop, in one layout for every CPU.
//!
//! A block holds 16 rows word by word: word 0 of each, then word 1 of each, and so on. A word is four bytes
//! or one float. Where the kernel has a bias, a last word holds it. Spare lanes and bytes are zero.

use std::ops::Range;

use super::batch::as_words;
use super::kernel::{Bias, Kernel, Lanes};
use crate::buffer::Buffer;
use crate::error::intact;
use crate::simd::{Ints, Job, Simd, Vector, dispatch};
use crate::{Dtype, Matrix, Result, Rows, parallel};

pub const BLOCK: usize = 16;

pub struct Tiles {
    pub kernel: Kernel,
    pub width: usize,
    pub len: usize,
    bytes: Buffer<u8>,
}

impl Tiles {
    pub fn new(kernel: Kernel, width: usize) -> Self {
        Self { kernel, width, len: 0, bytes: Buffer::default() }
    }

    /// Packs `len` rows in parallel. `fill` is asked for a run of them at a time, and passes it on.
    pub fn build(
        kernel: Kernel,
        width: usize,
        len: usize,
        fill: impl Fn(Range<usize>, &mut dyn FnMut(Rows) -> Result<()>) -> Result<()> + Sync,
    ) -> Result<Self> {
        let block_bytes = Self::new(kernel, width).block_bytes();
        let mut bytes = Buffer::zeroed(len.div_ceil(BLOCK) * block_bytes)?;
        let task_blocks = ((128 << 10) / block_bytes).max(1);
        let targets = bytes.edit()?.chunks_mut(task_blocks * block_bytes);
        let tasks = targets.zip(parallel::ranges(len, task_blocks * BLOCK));
        parallel::map(tasks, |(target, range)| fill(range, &mut |rows| pack(kernel, rows, target)))?;
        Ok(Self { kernel, width, len, bytes })
    }

    pub fn from_bytes(kernel: Kernel, width: usize, len: usize, bytes: Buffer<u8>) -> Result<Self> {
        let tiles = Self { kernel, width, len, bytes };
        let expected = len.div_ceil(BLOCK).checked_mul(tiles.block_bytes());
        intact(expected == Some(tiles.bytes.len()), "the tiles do not match their shape")?;
        Ok(tiles)
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    pub fn block_bytes(&self) -> usize {
        (self.kernel.words(self.width) + usize::from(self.kernel.has_bias()))
            * self.kernel.word_bytes()
            * BLOCK
    }

    /// The bytes of the blocks that hold the given rows.
    #[inline]
    pub fn span(&self, rows: Range<usize>) -> Range<usize> {
        if rows.is_empty() {
            return 0..0;
        }
        rows.start / BLOCK * self.block_bytes()..rows.end.div_ceil(BLOCK) * self.block_bytes()
    }

    /// Replaces the contents, reusing the memory, and returns the blocks.
    pub fn refill(&mut self, rows: Rows) -> Result<&[u8]> {
        let span = self.span(0..rows.len);
        let target = &mut self.bytes.grow_to(span.end)?[span];
        pack(self.kernel, rows, target)?;
        self.len = rows.len;
        Ok(target)
    }

    /// Writes `rows` of bytes from position `start` on, which then are the last.
    pub fn put(&mut self, start: usize, rows: Rows) -> Result<()> {
        let first = start / BLOCK * BLOCK;
        let mut joined = self.unpack(first..start)?;
        joined.put(start - first, rows)?;
        let span = self.span(first..start + rows.len);
        pack(self.kernel, joined.rows(), &mut self.bytes.grow_to(span.end)?[span])?;
        self.len = start + rows.len;
        Ok(())
    }

    /// The rows of byte tiles, as they were before packing.
    pub fn unpack(&self, positions: impl ExactSizeIterator<Item = usize>) -> Result<Matrix> {
        let mut rows = Matrix::zeroed(Dtype::U8, positions.len(), self.width)?;
        let (bytes, block_bytes) = (self.bytes(), self.block_bytes());
        for (row, position) in rows.values_mut::<u8>()?.chunks_exact_mut(self.width).zip(positions) {
            let block = bytes[position / BLOCK * block_bytes..][..block_bytes].as_chunks::<4>().0;
            let mut words = block[position % BLOCK..].iter().step_by(BLOCK);
            let (whole, rest) = row.as_chunks_mut::<4>();
            whole.iter_mut().zip(&mut words).for_each(|(target, word)| *target = *word);
            rest.iter_mut().zip(words.flatten()).for_each(|(target, byte)| *target = *byte);
        }
        if self.kernel.signed { rows.with_sign_flipped() } else { Ok(rows) }
    }
}

fn pack(kernel: Kernel, rows: Rows, target: &mut [u8]) -> Result<()> {
    let words = kernel.words(rows.width);
    let source = as_words(kernel, rows)?;
    let source = source.rows().bytes();
    if kernel.lanes != Lanes::F64 {
        dispatch(Pack { kernel, words, source, target: bytemuck::cast_slice_mut(target) });
        return Ok(());
    }
    let blocks = bytemuck::cast_slice_mut::<u8, f64>(target).chunks_exact_mut(words * BLOCK);
    for (block, rows) in blocks.zip(bytemuck::cast_slice::<u8, f64>(source).chunks(words * BLOCK)) {
        for (lane, row) in rows.chunks_exact(words).enumerate() {
            block
                .as_chunks_mut::<BLOCK>()
                .0
                .iter_mut()
                .zip(row)
                .for_each(|(line, &value)| line[lane] = value);
        }
    }
    Ok(())
}

/// Transposes rows of 32-bit words into blocks.
struct Pack<'a> {
    kernel: Kernel,
    words: usize,
    source: &'a [u8],
    target: &'a mut [i32],
}

impl Job for Pack<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self) {
        let Self { kernel, words, source, target } = self;
        let (lanes, source_bytes) = (S::Ints::LANES, BLOCK * words * 4);
        let block_len = (words + usize::from(kernel.has_bias())) * BLOCK;
        // The last vector of a row may reach into the next row, unless the rows fill whole vectors.
        let overhang = if words.is_power_of_two() || words.is_multiple_of(lanes) { 0 } else { lanes * 4 };
        let mut padded = Vec::new();
        for (number, block) in target.chunks_exact_mut(block_len).enumerate() {
            let mut rows = &source[number * source_bytes..];
            if rows.len() < source_bytes + overhang {
                padded.clear();
                padded.extend_from_slice(&rows[..rows.len().min(source_bytes)]);
                padded.resize(source_bytes + overhang, 0);
                rows = &padded;
            }
            for lane in (0..BLOCK).step_by(lanes) {
                // SAFETY: `rows` holds a block's rows and the overhang, and `block` a line for each word.
                unsafe {
                    let (from, to) =
                        (rows.as_ptr().cast::<i32>().add(lane * words), block.as_mut_ptr().add(lane));
                    match words {
                        1 => shuffle::<S::Ints, 1>(from, lanes, to, 1),
                        2 => shuffle::<S::Ints, 2>(from, lanes, to, 2),
                        4 => shuffle::<S::Ints, 4>(from, lanes, to, 4),
                        8 if lanes == 16 => shuffle::<S::Ints, 8>(from, lanes, to, 8),
                        _ => {
                            for word in (0..words).step_by(lanes) {
                                let (from, to, kept) = (from.add(word), to.add(word * BLOCK), words - word);
                                match lanes {
                                    4 => shuffle::<S::Ints, 4>(from, words, to, kept),
                                    8 => shuffle::<S::Ints, 8>(from, words, to, kept),
                                    _ => shuffle::<S::Ints, 16>(from, words, to, kept),
                                }
                            }
                        }
                    }
                }
                if let Some(bias) = kernel.bias() {
                    let (lines, biases) = block.split_at_mut(words * BLOCK);
                    biases_of::<S::Ints>(bias, kernel, lines, lane).write(&mut biases[lane..]);
                }
            }
        }
    }
}

/// Loads `N` vectors that hold `N` words of one row after another, and stores the first `kept` words' lines.
///
/// Zipping the first half of the vectors with the second rotates the bits of every element's index by one.
/// After as many rounds as a lane number has bits, the row number has become the lane number.
///
/// # Safety
/// The vectors at `from`, `stride` apart, must be readable, and the kept lines at `to` writable.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "constant indices keep the vectors in registers")]
unsafe fn shuffle<V: Ints, const N: usize>(from: *const i32, stride: usize, to: *mut i32, kept: usize) {
    let mut vectors = [V::zero(); N];
    for n in 0..N {
        vectors[n] = unsafe { V::load(from.add(n * stride)) };
    }
    for _ in 0..V::LANES.ilog2() {
        let before = vectors;
        for n in 0..N / 2 {
            (vectors[2 * n], vectors[2 * n + 1]) = before[n].zip(before[n + N / 2]);
        }
    }
    for n in 0..N {
        if n < kept {
            unsafe { vectors[n].store(to.add(n * BLOCK)) };
        }
    }
}

/// The part of a score that depends on the row alone. Queries are stored less 128, which this makes up for.
#[inline(always)]
fn biases_of<V: Ints>(bias: Bias, kernel: Kernel, lines: &[i32], lane: usize) -> V {
    let (mut total, mut squares) = (V::zero(), V::zero());
    for line in lines.as_chunks::<BLOCK>().0 {
        let bytes = V::read(&line[lane..]);
        if bias == Bias::Popcount {
            total = total.add_popcount(bytes);
        } else {
            (total, squares) = (total.add(V::zero().add_bytes(bytes)), squares.add_squares(bytes));
        }
    }
    let mut times_256 = total;
    for _ in 0..8 {
        times_256 = times_256.add(times_256);
    }
    match bias {
        Bias::Popcount => total,
        Bias::Sum if kernel.signed_queries => V::zero(),
        Bias::Sum => V::zero().sub(times_256),
        Bias::SquaredNorm => squares.sub(times_256),
    }
}
