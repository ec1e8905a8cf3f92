//! Hamming distances by table look-up, for CPUs that can shuffle bytes but not count their bits.
//!
//! A strip is spread into planes, each with one nibble of 64 rows in a byte a row. A query's nibble picks a
//! table of its distances to all 16 values, and one shuffle looks up a whole vector of rows (as in the fast
//! scan of André et al.). That takes two instructions where counting takes five, once the planes are paid for.

use super::{BLOCK, Batch, GROUP, Kernel, STRIDE};
use crate::metric::Formula;
use crate::simd::{Ints, Job, Simd, Vector, dispatch, vectorized};

/// The planes cost as much as four queries save, and a last group is scored as if it were full.
const FEWEST_QUERIES: usize = 10;
/// The planes of wider rows would not fit the cache.
const MOST_WORDS: usize = 32;
const WORD_NIBBLES: usize = 8;
/// A byte holds the total of this many.
const RUN_NIBBLES: usize = 63;
const PLANE_BLOCKS: usize = 4;

/// Byte `j` of a lane is that lane's row of block `j`.
type Plane = [i32; BLOCK];

#[derive(Default)]
pub struct Nibbles {
    /// For each run of blocks, a plane for each nibble.
    planes: Vec<Plane>,
    /// For each nibble, a table for each query of the group.
    tables: Vec<[[u8; 16]; GROUP]>,
}

impl Nibbles {
    pub fn pay(kernel: Kernel, width: usize, queries: usize) -> bool {
        struct LooksUp;

        impl Job for LooksUp {
            type Output = bool;

            #[inline(always)]
            fn run<S: Simd>(self) -> bool {
                S::Ints::COUNTS_BY_LOOK_UP
            }
        }

        matches!(kernel.metric.formula(), Formula::Hamming(None))
            && queries >= FEWEST_QUERIES
            && kernel.words(width) <= MOST_WORDS
            && dispatch(LooksUp)
    }

    pub fn refill(&mut self, blocks: &[u8], words: usize) {
        let lines: &[[i32; BLOCK]] = bytemuck::cast_slice(blocks);
        self.tables.resize(words * WORD_NIBBLES, Default::default());
        self.planes.resize((lines.len() / words).div_ceil(PLANE_BLOCKS) * self.tables.len(), [0; BLOCK]);
        let runs = lines.chunks(PLANE_BLOCKS * words).zip(self.planes.chunks_exact_mut(words * WORD_NIBBLES));
        vectorized(
            #[inline(always)]
            || {
                for (run, planes) in runs {
                    for (word, planes) in planes.as_chunks_mut::<WORD_NIBBLES>().0.iter_mut().enumerate() {
                        let line = |block: usize| run.get(block * words + word).unwrap_or(&[0; BLOCK]);
                        let (a, b, c, d) = (line(0), line(1), line(2), line(3));
                        for (nth, plane) in planes.iter_mut().enumerate() {
                            for lane in 0..BLOCK {
                                let nibble = |line: &Plane| line[lane] >> (4 * nth) & 15;
                                plane[lane] = nibble(a) | nibble(b) << 8 | nibble(c) << 16 | nibble(d) << 24;
                            }
                        }
                    }
                }
            },
        );
    }

    /// Writes the distances of `queries`, and those of the last again to fill the group.
    pub fn score(&mut self, batch: &Batch, queries: &[u32], keys: &mut [i32]) {
        static DISTANCES: [[u8; 16]; 16] = {
            let (mut tables, mut pair) = ([[0; 16]; 16], 0usize);
            while pair < 256 {
                tables[pair / 16][pair % 16] = ((pair / 16) ^ (pair % 16)).count_ones() as u8;
                pair += 1;
            }
            tables
        };
        for nth in 0..GROUP {
            let bytes = batch.words(queries[nth.min(queries.len() - 1)]);
            for ([low, high], &byte) in self.tables.as_chunks_mut().0.iter_mut().zip(bytes) {
                (low[nth], high[nth]) =
                    (DISTANCES[usize::from(byte & 15)], DISTANCES[usize::from(byte >> 4)]);
            }
        }
        dispatch(LookUp { nibbles: self, keys });
    }
}

struct LookUp<'a> {
    nibbles: &'a Nibbles,
    keys: &'a mut [i32],
}

impl Job for LookUp<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self) {
        match S::Ints::LANES {
            _ if !S::Ints::COUNTS_BY_LOOK_UP => unreachable!("`pay` has asked this level"),
            BLOCK => self.sweep::<S::Ints, 1>(),
            _ => self.sweep::<S::Ints, 2>(),
        }
    }
}

impl LookUp<'_> {
    /// A plane is `N` vectors.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant indices keep the totals in registers")]
    fn sweep<V: Ints, const N: usize>(self) {
        let Self { nibbles: Nibbles { planes, tables }, keys } = self;
        for (planes, first) in planes.chunks_exact(tables.len()).zip((0..).step_by(PLANE_BLOCKS * BLOCK)) {
            for (run, (planes, tables)) in
                planes.chunks(RUN_NIBBLES).zip(tables.chunks(RUN_NIBBLES)).enumerate()
            {
                let mut totals = [[V::zero(); N]; GROUP];
                for (plane, tables) in planes.iter().zip(tables) {
                    for q in 0..GROUP {
                        for n in 0..N {
                            totals[q][n] =
                                totals[q][n].add(V::read(&plane[n * V::LANES..]).look_up(&tables[q]));
                        }
                    }
                }
                for (totals, keys) in totals.iter().zip(keys.chunks_mut(STRIDE)) {
                    let keys: &mut [i32; PLANE_BLOCKS * BLOCK] =
                        keys[first..].first_chunk_mut().expect("in a strip");
                    for nth in 0..N * PLANE_BLOCKS {
                        let keys = &mut keys[nth * V::LANES..];
                        let earlier = V::read(keys).and(V::splat(-i32::from(run > 0)));
                        earlier.add(totals[nth % N].byte(nth / N)).write(keys);
                    }
                }
            }
        }
    }
}
