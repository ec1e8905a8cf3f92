//! The tile loop, written once for every metric, element type and instruction set.
//!
//! A tile is `Q` queries by `N` vectors of rows, and its `Q * N` totals stay in registers. Each turn of the
//! loop loads one word of every row, broadcasts the same word of every query, and takes one step for each
//! total. The lanes are rows, so no lane is wasted however few the queries are, and nothing is ever summed
//! across lanes.

use super::kernel::{Lanes, float_key};
use super::steps::{ByteDot, ByteL1, Dot, HalvedByteDot, Hamming, L1, Scalar, SquaredL2, Step};
use super::{BLOCK, Batch, GROUP, LONGEST_STRIP, STRIDE, Scores};
use crate::buffer::LINE;
use crate::metric::{Divisor, Formula};
use crate::simd::{Ints, Job, Simd, Vector, dispatch, prefetch_line, vectorized};

/// Repeats the body for each index below a constant of at most [`GROUP`]. The compiler declines to unroll
/// the longer of these loops, and the totals would then live in memory.
macro_rules! unrolled {
    ($index:ident < $count:expr, $body:block) => {
        unrolled!($index < $count, $body, 0 1 2 3 4 5)
    };
    ($index:ident < $count:expr, $body:block, $($value:literal)*) => {
        $(if const { $value < $count } {
            let $index: usize = $value % $count;
            $body
        })*
    };
}

/// Writes the scores of `queries` against `blocks`, meanwhile prefetching from the front of `ahead`.
pub fn score(batch: &Batch, queries: &[u32], blocks: &[u8], ahead: &mut &[u8], scores: &mut Scores) {
    let (keys, doubles, lows) = (&mut *scores.keys, &mut *scores.doubles, &mut scores.lows);
    let kernel = batch.kernel;
    let words = kernel.words(batch.rows.width);
    let block_len = (words + usize::from(kernel.has_bias())) * BLOCK;
    let rows = blocks.len() / (block_len * kernel.word_bytes()) * BLOCK;
    let wide = kernel.lanes == Lanes::F64;
    assert!(queries.len() <= GROUP && rows <= LONGEST_STRIP);
    assert!(queries.len() * STRIDE <= if wide { doubles.len() } else { keys.len() });
    let out = if wide { doubles.as_mut_ptr().cast() } else { keys.as_mut_ptr().cast() };
    let work = Work { batch, queries, blocks, words, block_len, rows, out, lows, ahead };

    macro_rules! run {
        ($step:ident, $lanes:ident) => {{
            struct Run<'a, 'b>(Work<'a, 'b>);

            impl Job for Run<'_, '_> {
                type Output = ();

                #[inline(always)]
                fn run<S: Simd>(mut self) {
                    match S::MANY_REGISTERS {
                        true => self.0.group::<S::Ints, $step<S::$lanes>, 4>(),
                        false => self.0.group::<S::Ints, $step<S::$lanes>, 2>(),
                    }
                }
            }

            dispatch(Run(work))
        }};
    }
    match (kernel.lanes, kernel.metric.formula()) {
        (Lanes::U8, Formula::SquaredL2(_) | Formula::NegatedDot) => match batch.is_halved {
            true => run!(HalvedByteDot, Ints),
            false => run!(ByteDot, Ints),
        },
        (Lanes::U8, Formula::L1) => run!(ByteL1, Ints),
        (Lanes::U8, Formula::Hamming(_)) => run!(Hamming, Ints),
        (Lanes::F32, Formula::SquaredL2(_)) => run!(SquaredL2, F32),
        (Lanes::F32, Formula::L1) => run!(L1, F32),
        (Lanes::F32, Formula::NegatedDot) => run!(Dot, F32),
        (Lanes::F64, Formula::SquaredL2(_)) => run!(SquaredL2, F64),
        (Lanes::F64, Formula::L1) => run!(L1, F64),
        (Lanes::F64, Formula::NegatedDot) => run!(Dot, F64),
        (Lanes::F32 | Lanes::F64, Formula::Hamming(_)) => unreachable!("bits are scored as bytes"),
    }

    if !kernel.sums_are_keys() {
        vectorized(
            #[inline(always)]
            || {
                for (nth, &query) in queries.iter().enumerate() {
                    let keys = &mut keys[nth * STRIDE..][..rows];
                    if wide {
                        let scores = &doubles[nth * STRIDE..];
                        keys.iter_mut().zip(scores).for_each(|(key, &score)| *key = float_key(score as f32));
                    } else if kernel.lanes == Lanes::F32 {
                        keys.iter_mut().for_each(|key| *key = float_key(f32::from_bits(*key as u32)));
                    } else if let Some(divisor) = kernel.metric.divisor() {
                        let blocks = bytemuck::cast_slice(blocks).chunks_exact(block_len);
                        to_ratios(divisor, keys, blocks, batch.offset(query));
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn to_ratios<'a>(
    divisor: Divisor,
    keys: &mut [i32],
    blocks: impl Iterator<Item = &'a [i32]>,
    query_bits: i32,
) {
    for (keys, block) in keys.as_chunks_mut::<BLOCK>().0.iter_mut().zip(blocks) {
        let row_bits: [i32; BLOCK] = *block.last_chunk().expect("a block ends with its biases");
        for (key, bits) in keys.iter_mut().zip(row_bits) {
            *key = float_key(divisor.ratio(*key, bits.wrapping_add(query_bits)));
        }
    }
}

/// `out` has room for `STRIDE` scores a query, and `blocks` holds `rows` rows in blocks of `block_len` words.
struct Work<'a, 'b> {
    batch: &'a Batch<'a>,
    queries: &'a [u32],
    blocks: &'a [u8],
    words: usize,
    block_len: usize,
    rows: usize,
    out: *mut u8,
    lows: &'a mut [[i32; BLOCK]; GROUP],
    ahead: &'a mut &'b [u8],
}

impl Work<'_, '_> {
    #[inline(always)]
    fn group<V: Ints, K: Step, const N: usize>(&mut self) {
        let mut done = 0;
        while done < self.queries.len() {
            done += match self.queries.len() - done {
                6 if !K::HEAVY => self.sweep::<V, K, 6, N>(done),
                1 => self.sweep::<V, K, 1, N>(done),
                2 | 4 => self.sweep::<V, K, 2, N>(done),
                _ => self.sweep::<V, K, 3, N>(done),
            };
        }
    }

    /// Scores `Q` queries, from the `first` on, against all the rows, and returns `Q`.
    #[inline(always)]
    fn sweep<V: Ints, K: Step, const Q: usize, const N: usize>(&mut self, first: usize) -> usize {
        let mut tile = Tile::<V, K, Q> {
            queries: [std::ptr::null(); Q],
            offsets: [bytemuck::Zeroable::zeroed(); Q],
            blocks: self.blocks.as_ptr().cast(),
            words: self.words,
            block_len: self.block_len,
            out: self.out.cast::<Scalar<K>>().wrapping_add(first * STRIDE),
            lows: [V::splat(i32::MAX); Q],
            // With nothing left to fetch, the rows in hand serve as a harmless target.
            ahead: if self.ahead.is_empty() { self.blocks.as_ptr() } else { self.ahead.as_ptr() },
        };
        let queries = &self.queries[first..first + Q];
        unrolled!(q < Q, {
            tile.queries[q] = self.batch.words(queries[q]).as_ptr().cast();
            if K::BIASED {
                tile.offsets[q] = bytemuck::cast(self.batch.offset(queries[q]));
            }
        });
        let (start, lanes, mut row) = (tile.ahead.addr(), K::V::LANES, 0);
        // SAFETY: each tile lies within `rows`, and the fields of `self` are as its comment says.
        unsafe {
            while row + N * lanes <= self.rows {
                tile.run::<N>(row);
                row += N * lanes;
            }
            if N > 2 && row + 2 * lanes <= self.rows {
                tile.run::<2>(row);
                row += 2 * lanes;
            }
            if row < self.rows {
                tile.run::<1>(row);
            }
        }
        unrolled!(q < Q, { tile.lows[q].write(&mut self.lows[first + q]) });
        *self.ahead = self.ahead.get(tile.ahead.addr() - start..).unwrap_or_default();
        Q
    }
}

struct Tile<V, K: Step, const Q: usize> {
    queries: [*const Scalar<K>; Q],
    offsets: [Scalar<K>; Q],
    blocks: *const Scalar<K>,
    words: usize,
    block_len: usize,
    out: *mut Scalar<K>,
    lows: [V; Q],
    ahead: *const u8,
}

impl<V: Ints, K: Step, const Q: usize> Tile<V, K, Q> {
    /// # Safety
    /// `row` must be a multiple of the `N` vectors of rows, which must lie within `blocks` and `out`.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant indices keep the totals in registers")]
    unsafe fn run<const N: usize>(&mut self, row: usize) {
        let lanes = K::V::LANES;
        // The fewer the queries, the sooner the next strip is due.
        let fetched_lines = (N * size_of::<K::V>() / LINE).div_ceil(Q);
        let mut totals = [[K::V::zero(); N]; Q];
        let mut vectors = [K::V::zero(); N];
        let mut columns = [self.blocks; N];
        unsafe {
            std::hint::assert_unchecked(self.words > 0);
            let start = self.blocks.add(row / BLOCK * self.block_len + row % BLOCK);
            for n in 0..N {
                columns[n] = start.add(n * lanes / BLOCK * self.block_len + n * lanes % BLOCK);
            }
            let again = if K::PARTS > 1 { std::hint::black_box(columns) } else { columns };
            for word in 0..self.words {
                unrolled!(part < K::PARTS, {
                    for n in 0..N {
                        // Loaded again for each part, which spares a register.
                        let word = if part == 0 { columns[n] } else { again[n] }.add(word * BLOCK);
                        vectors[n] = K::part(K::V::load(word), part);
                    }
                    unrolled!(q < Q, {
                        let query = K::V::splat(self.queries[q].add(word * K::PARTS + part).read());
                        for n in 0..N {
                            totals[q][n] = K::step_of_part(totals[q][n], vectors[n], query);
                        }
                    });
                });
                for line in 0..fetched_lines {
                    prefetch_line(self.ahead.wrapping_add((word * fetched_lines + line) * LINE));
                }
            }
            self.ahead = self.ahead.wrapping_add(self.words * fetched_lines * LINE);
            if K::BIASED {
                for n in 0..N {
                    vectors[n] = K::V::load(columns[n].add(self.words * BLOCK));
                }
            }
            unrolled!(q < Q, {
                let mut low = V::splat(i32::MAX);
                for n in 0..N {
                    let mut score = totals[q][n];
                    if K::BIASED {
                        score = vectors[n].add(K::V::splat(self.offsets[q])).sub(score.add(score));
                    }
                    score.store(self.out.add(q * STRIDE + row + n * lanes));
                    if size_of::<Scalar<K>>() == size_of::<i32>() {
                        low = low.min(std::mem::transmute_copy(&score));
                    }
                }
                self.lows[q] = self.lows[q].min(low);
            });
        }
    }
}
