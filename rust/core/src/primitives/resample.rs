//! A separable filter on bytes in fixed point, across and then down, rounded to bytes after each pass.
//!
//! Both passes sum whole vectors. Down, the lanes are neighbouring bytes of a row. Across, a band of rows is
//! transposed first, so that the lanes are rows.

use std::array::from_fn;

use crate::buffer::Buffer;
use crate::simd::vectorized;
use crate::{Result, require};

/// The fraction bits of a weight. Two bits remain for the sign and for overshoot.
const WEIGHT_BITS: u32 = 22;
const LANES: usize = 32;

/// Output `n` weighs the inputs from `starts[n]` on by the `n`th run of `taps` weights.
#[derive(Clone, Copy)]
pub struct Filter<'a> {
    pub starts: &'a [u32],
    pub weights: &'a [i32],
    pub taps: usize,
}

impl<'a> Filter<'a> {
    fn fits(&self, inputs: usize) -> bool {
        let inside = self.starts.iter().all(|&start| start as usize + self.taps <= inputs);
        inside
            && self.taps > 0
            && !self.starts.is_empty()
            && self.weights.len() == self.starts.len() * self.taps
    }

    fn outputs(self) -> impl Iterator<Item = (usize, &'a [i32])> {
        self.starts.iter().map(|&start| start as usize).zip(self.weights.chunks_exact(self.taps))
    }
}

/// Filters `pixels` of shape (rows, columns, channels) into `out`. Only the rows that `down` needs are read.
pub fn resample(
    pixels: &[u8],
    (rows, columns, channels): (usize, usize, usize),
    across: Filter,
    down: Filter,
    out: &mut [u8],
) -> Result<()> {
    let (source_len, len) = (columns * channels, across.starts.len() * channels);
    require!(channels > 0 && pixels.len() == rows * source_len, "the pixels do not match their shape");
    require!(across.fits(columns) && down.fits(rows), "each output needs weights for inputs that exist");
    require!(out.len() == down.starts.len() * len, "the output does not match the filters");
    let top = down.starts.iter().copied().fold(u32::MAX, u32::min) as usize;
    let bottom = down.starts.iter().copied().fold(0, u32::max) as usize + down.taps;
    let stride = len.next_multiple_of(LANES);
    let mut narrowed = Buffer::<u8>::zeroed((bottom - top) * stride)?;
    let narrowed = narrowed.edit()?;
    let (mut words, mut sums) = (vec![[0; LANES]; source_len.div_ceil(4)], vec![[0; LANES]; len]);
    vectorized(
        #[inline(always)]
        || {
            let bands = pixels[top * source_len..bottom * source_len].chunks(LANES * source_len);
            for (band, target) in bands.zip(narrowed.chunks_mut(LANES * stride)) {
                transpose_words(band, source_len, &mut words);
                filter_across(&words, across, channels, &mut sums);
                transpose_bytes(&sums, stride, target);
            }
            for ((start, weights), row) in down.outputs().zip(out.chunks_exact_mut(len)) {
                let lines = narrowed[(start - top) * stride..].as_chunks::<LANES>().0;
                for (nth, target) in row.chunks_mut(LANES).enumerate() {
                    let mut totals = Totals::new();
                    for (tap, &weight) in weights.iter().enumerate() {
                        totals.add(weight, &lines[tap * (stride / LANES) + nth], u32::from);
                    }
                    target.copy_from_slice(&totals.bytes()[..target.len()]);
                }
            }
        },
    );
    Ok(())
}

/// Bytes move four at a time, which takes a quarter of the stores.
#[inline(always)]
fn transpose_words(band: &[u8], len: usize, words: &mut [[u32; LANES]]) {
    const RUN: usize = 64; // So many transposed words stay in the first-level cache.
    for (nth, run) in words.chunks_mut(RUN).enumerate() {
        for (lane, row) in band.chunks_exact(len).take(LANES).enumerate() {
            let (whole, rest) = row[4 * RUN * nth..].as_chunks::<4>();
            run.iter_mut().zip(whole).for_each(|(word, &bytes)| word[lane] = u32::from_le_bytes(bytes));
            if let Some(last) = run.get_mut(whole.len()) {
                last[lane] = u32::from_le_bytes(from_fn(|byte| rest.get(byte).copied().unwrap_or(0)));
            }
        }
    }
}

#[inline(always)]
fn filter_across(words: &[[u32; LANES]], filter: Filter, channels: usize, sums: &mut [[u8; LANES]]) {
    for ((start, weights), pixel) in filter.outputs().zip(sums.chunks_exact_mut(channels)) {
        for (channel, sum) in pixel.iter_mut().enumerate() {
            let mut totals = Totals::new();
            for (tap, &weight) in weights.iter().enumerate() {
                let byte = (start + tap) * channels + channel;
                totals.add(weight, &words[byte / 4], |word| word >> (byte % 4 * 8) & 0xff);
            }
            *sum = totals.bytes();
        }
    }
}

#[inline(always)]
fn transpose_bytes(sums: &[[u8; LANES]], stride: usize, band: &mut [u8]) {
    const RUN: usize = 256;
    for (nth, run) in sums.chunks(RUN).enumerate() {
        for (lane, row) in band.chunks_exact_mut(stride).take(LANES).enumerate() {
            row[RUN * nth..].iter_mut().zip(run).for_each(|(byte, sum)| *byte = sum[lane]);
        }
    }
}

struct Totals([i32; LANES]);

impl Totals {
    #[inline(always)]
    fn new() -> Self {
        Self([1 << (WEIGHT_BITS - 1); LANES])
    }

    #[inline(always)]
    fn add<T: Copy>(&mut self, weight: i32, line: &[T; LANES], byte_of: impl Fn(T) -> u32) {
        for (total, &value) in self.0.iter_mut().zip(line) {
            *total = total.wrapping_add(weight.wrapping_mul(byte_of(value) as i32));
        }
    }

    #[inline(always)]
    fn bytes(self) -> [u8; LANES] {
        let mut bytes = [0; LANES];
        for (byte, total) in bytes.iter_mut().zip(self.0) {
            *byte = (total >> WEIGHT_BITS).clamp(0, 255) as u8;
        }
        bytes
    }
}
