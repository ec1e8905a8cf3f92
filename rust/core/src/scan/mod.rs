//! Scores queries against rows, a strip at a time, and hands the scores to a [`Collector`].
//!
//! A strip is a run of rows that fits the cache. Up to [`GROUP`] queries are scored against it by the tile
//! loop, into a buffer that never leaves the first-level cache. Scores travel as *keys*: `i32` values that
//! are ordered as the scores are, so that one set of collectors serves every metric and element type.

mod batch;
mod distance_computer;
mod kernel;
mod nibbles;
mod precise;
mod steps;
mod strip;
mod tile;
mod tiles;

use std::ops::Range;

pub use batch::Batch;
pub use distance_computer::DistanceComputer;
pub use kernel::{Kernel, Lanes, WIDEST_BYTES, float_key, key_float};
use nibbles::Nibbles;
pub use precise::{Precise, dot, norm_of_difference, normalize};
use strip::Scores;
pub use strip::Strip;
pub use tiles::{BLOCK, Tiles};

use crate::buffer::Buffer;
use crate::{Result, Rows, parallel};

/// The most queries in a strip.
pub const GROUP: usize = 6;
/// The most rows in a strip.
pub const LONGEST_STRIP: usize = 1024;
/// The distance between the keys of two queries. Padded, so that they fall into different cache sets.
const STRIDE: usize = LONGEST_STRIP + BLOCK;
const STRIP_BYTES: usize = 144 << 10;
/// Bytes scored between two looks at the clock.
const CHECKPOINT_BYTES: usize = 32 << 20;

#[derive(Clone, Copy)]
pub enum ScanInput<'a> {
    Tiles(&'a Tiles),
    /// Packed strip by strip, or read in place where the queries are too few to repay that.
    Rows(Rows<'a>),
}

impl<'a> ScanInput<'a> {
    pub fn bytes(&self, range: Range<usize>) -> &'a [u8] {
        match self {
            Self::Tiles(tiles) => &tiles.bytes()[tiles.span(range)],
            Self::Rows(rows) => rows.slice(range).bytes(),
        }
    }
}

pub trait Collector {
    fn take(&mut self, strip: Strip) -> Result<()>;
}

/// A batch of queries and the scratch space to scan with it.
pub struct Scanner<'a> {
    batch: Batch<'a>,
    packed: Tiles,
    nibbles: Nibbles,
    keys: Buffer<i32>,
    doubles: Buffer<f64>,
    unchecked_bytes: usize,
    may_read_in_place: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(kernel: Kernel, queries: Rows<'a>) -> Result<Self> {
        let scores = GROUP.min(queries.len) * STRIDE;
        Ok(Self {
            batch: Batch::new(kernel, queries)?,
            packed: Tiles::new(kernel, queries.width),
            nibbles: Nibbles::default(),
            keys: Buffer::zeroed(scores)?,
            doubles: Buffer::zeroed(if kernel.lanes == Lanes::F64 { scores } else { 0 })?,
            unchecked_bytes: 0,
            may_read_in_place: kernel.lanes == Lanes::U8,
        })
    }

    /// Lets float keys, which are then refined, be rounded differently for one or two queries than for more.
    pub fn for_refinement(self) -> Self {
        Self { may_read_in_place: true, ..self }
    }

    /// Scores every query against the rows in `range`.
    pub fn scan_all(
        &mut self,
        input: ScanInput,
        range: Range<usize>,
        collector: &mut dyn Collector,
    ) -> Result<()> {
        let all_queries: Vec<u32> = (0..self.batch.rows.len as u32).collect();
        self.scan(input, range, 0..0, &all_queries, collector)
    }

    /// Scores the given queries against the rows in `range`, while fetching those in `upcoming`.
    pub fn scan(
        &mut self,
        input: ScanInput,
        range: Range<usize>,
        upcoming: Range<usize>,
        queries: &[u32],
        collector: &mut dyn Collector,
    ) -> Result<()> {
        let kernel = self.batch.kernel;
        let row_bytes = self.packed.block_bytes() / BLOCK;
        let strip_len = (STRIP_BYTES / row_bytes / 64 * 64).clamp(64, LONGEST_STRIP);
        let computers = match input {
            ScanInput::Rows(rows)
                if self.may_read_in_place
                    && DistanceComputer::beats_tiles(kernel.metric, queries.len(), rows) =>
            {
                queries
                    .iter()
                    .map(|&query| DistanceComputer::new(kernel, self.batch.rows.row(query as usize)))
                    .collect()
            }
            ScanInput::Rows(_) | ScanInput::Tiles(_) => Vec::new(),
        };
        let mut scores =
            Scores { keys: self.keys.edit()?, doubles: self.doubles.edit()?, lows: Default::default() };
        let looks_up = Nibbles::pay(kernel, self.packed.width, queries.len());
        let mut start = range.start;
        while start < range.end {
            let ready = matches!(input, ScanInput::Tiles(tiles) if tiles.kernel == kernel);
            let first = if ready { start / BLOCK * BLOCK } else { start };
            let end = range.end.min(first + strip_len);
            let next = if end < range.end { end..range.end } else { upcoming.clone() };
            let mut ahead = input.bytes(next.start..next.end.min(next.start + strip_len));
            let blocks = match input {
                ScanInput::Tiles(_) if ready => input.bytes(first..end),
                ScanInput::Tiles(tiles) => self.packed.refill(tiles.unpack(first..end)?.rows())?,
                ScanInput::Rows(rows) if computers.is_empty() => {
                    self.packed.refill(rows.slice(first..end))?
                }
                ScanInput::Rows(_) => &[],
            };
            if looks_up {
                self.nibbles.refill(blocks, kernel.words(self.batch.rows.width));
            }
            for group in queries.chunks(GROUP) {
                match input {
                    _ if looks_up => self.nibbles.score(&self.batch, group, scores.keys),
                    ScanInput::Rows(rows) if !computers.is_empty() => {
                        for (computer, keys) in computers.iter().zip(scores.keys.chunks_mut(STRIDE)) {
                            computer.measure_range(rows, first..end, keys)?;
                        }
                    }
                    ScanInput::Rows(_) | ScanInput::Tiles(_) => {
                        tile::score(&self.batch, group, blocks, &mut ahead, &mut scores)
                    }
                }
                let (columns, has_lows) =
                    (start - first..end - first, computers.is_empty() && !looks_up && kernel.sums_are_keys());
                collector.take(Strip { queries: group, first, columns, has_lows, scores: &mut scores })?;
                self.unchecked_bytes += (end - first) * row_bytes * group.len();
                if self.unchecked_bytes > CHECKPOINT_BYTES {
                    self.unchecked_bytes = 0;
                    parallel::checkpoint()?;
                }
            }
            start = end;
        }
        Ok(())
    }
}

/// How to share out `queries` x `rows` pairs: ranges of queries, and ranges of rows where queries are few.
pub struct Split {
    pub threads: usize,
    pub queries: Vec<Range<usize>>,
    pub rows: Vec<Range<usize>>,
}

impl Split {
    /// A task holds at most `most_queries`. `pair_work` is the cost of a pair in bytes scored.
    pub fn new(queries: usize, rows: usize, pair_work: usize, most_queries: usize) -> Self {
        // Reading a row costs about as much as scoring it against eight queries.
        let threads = parallel::threads_for((queries + 8).saturating_mul(rows).saturating_mul(pair_work));
        let by_rows = threads > 1 && queries < 192 * threads && rows >= 16 * queries.max(threads * BLOCK);
        let sharers = if by_rows { 1 } else { threads };
        let tasks = queries.div_ceil(most_queries.max(1)).next_multiple_of(sharers).max(1);
        let task_len = queries.div_ceil(tasks);
        let task_len = if task_len > 8 * GROUP { task_len.next_multiple_of(GROUP) } else { task_len };
        let row_parts = if by_rows { threads } else { 1 };
        let part_len = rows.div_ceil(row_parts).next_multiple_of(BLOCK);
        Self {
            threads,
            queries: parallel::ranges(queries, task_len).collect(),
            rows: (0..row_parts)
                .map(|part| rows.min(part * part_len)..rows.min((part + 1) * part_len))
                .collect(),
        }
    }
}

/// How many queries of this size a task keeps in the second-level cache.
pub fn queries_per_task(kernel: Kernel, width: usize) -> usize {
    ((384 << 10) / (width * kernel.dtype().size())).clamp(264, 1536)
}
