//! Leads codes to cells: each row to two, and each query to as many as it needs.
//!
//! A row's second cell is one that a query is likely to probe when it misses the first, because their
//! residuals are nearly at right angles (SOAR; Sun et al.). A query probes few cells where one centre is
//! clearly the nearest, and many where they are alike: a cell is probed while its *excess*, the share by which
//! it is farther than the nearest times the root of its rank, is within a limit that goes with the effort.

use crate::buffer::Buffer;
use crate::error::intact;
use crate::file::{Reader, Writer};
use crate::projection::Projection;
use crate::scan::{BLOCK, Collector, DistanceComputer, GROUP, LONGEST_STRIP, ScanInput, Scanner, Strip};
use crate::search::{Filter, Goal, Hit, Passing, Storage, Table, Visits, scan_range};
use crate::simd::{Ints, Job, Simd, Vector, dispatch, vectorized};
use crate::{Matrix, Result, Rows, parallel, random};

/// The nearest centres, among which a row's second cell is chosen.
const SPILL_CHOICES: usize = 12;
/// SOAR's lambda: the price of a second residual that runs along the first.
const PARALLEL_PRICE: f64 = 3.0;
/// The rows of a wide cell are farther than its centre suggests, by about this share of their own distances.
const SPREAD_WEIGHT: f64 = 0.4;
const LIMIT_QUERIES: usize = 128;
/// Each halves the range in which the last probed key is sought.
const BISECTIONS: usize = 8;
const ROWS_PER_TASK: usize = 1536;

pub struct Router {
    centres: Storage,
    /// Added to the squared distance of each centre.
    biases: Buffer<i32>,
    /// Entry `n` is the limit at which queries probe `2^n` cells on average.
    limits: Buffer<f32>,
}

impl Router {
    /// Also returns the two cells of each row.
    pub fn train(codes: Rows, cells: usize, seed: u64) -> Result<(Self, Vec<[u32; 2]>)> {
        let centres = super::kmeans(Projection::METRIC, seed).centres(codes, cells)?;
        let centres = Storage::packed(Projection::METRIC, centres.rows(), None, 255.0)?;
        let mut router = Self { centres, biases: Buffer::default(), limits: Buffer::default() };
        let (cells_of, distances) = router.assign(codes)?;
        let mut spreads = vec![(0.0, 0.0f64); router.cells()];
        for (cells, distance) in cells_of.iter().zip(distances) {
            let (total, count) = &mut spreads[cells[0] as usize];
            (*total, *count) = (*total + distance, *count + 1.0);
        }
        let bias = |&(total, count): &(f64, f64)| (SPREAD_WEIGHT * total / count.max(1.0)) as i32;
        router.biases = Buffer::copy_of(&spreads.iter().map(bias).collect::<Vec<_>>())?;
        router.limits =
            router.limits_for(codes.gather(&random::sample(codes.len, LIMIT_QUERIES, !seed))?)?;
        Ok((router, cells_of))
    }

    pub fn cells(&self) -> usize {
        self.centres.table().len
    }

    /// The two cells of each row, and its squared distance from the first. They are one cell if there is no other.
    pub fn assign(&self, codes: Rows) -> Result<(Vec<[u32; 2]>, Vec<f64>)> {
        let table = self.centres.table();
        let centres = table.gather(&(0..table.len as u32).collect::<Vec<_>>())?;
        let parts = parallel::map(parallel::ranges(codes.len, ROWS_PER_TASK), |task| {
            let goal = Goal::Nearest(SPILL_CHOICES);
            let nearest = scan_range(table, 0..table.len, codes.slice(task), goal, Filter::everything())?;
            Ok(nearest
                .lists()
                .map(|list| (two_cells(centres.rows(), list), list[0].score))
                .collect::<Vec<_>>())
        })?;
        Ok(parts.into_iter().flatten().unzip())
    }

    /// The cells of each query, `effort` of them on average.
    pub fn route(&self, queries: Rows, effort: usize) -> Result<Visits> {
        let power = (effort.ilog2() as usize).min(self.limits.len() - 1);
        let (low, high) = (self.limits[power], self.limits[(power + 1).min(self.limits.len() - 1)]);
        let limit = low + (high - low) * (effort as f32 / (1 << power) as f32 - 1.0);
        let mut visits = Visits::with_capacity(queries.len, effort.min(self.cells()));
        self.for_each_query(queries, |keys| dispatch(Probe { keys, limit, visits: &mut visits }))?;
        Ok(visits)
    }

    fn limits_for(&self, queries: Matrix) -> Result<Buffer<f32>> {
        let (cells, mut excesses) = (self.cells(), Vec::new());
        self.for_each_query(queries.rows(), |keys| {
            keys[..cells].sort_unstable();
            excesses.extend(keys[..cells].iter().zip(1..).map(|(&key, rank)| excess(key, keys[0], rank)));
        })?;
        excesses.sort_unstable_by(f32::total_cmp);
        let limit = |power: u32| excesses[(queries.rows().len << power).min(excesses.len()) - 1];
        Buffer::copy_of(&(0..=cells.next_power_of_two().ilog2()).map(limit).collect::<Vec<_>>())
    }

    /// Hands `visit` the biased keys of all the centres, in whole blocks, for one query after another.
    fn for_each_query(&self, queries: Rows, mut visit: impl FnMut(&mut [i32])) -> Result<()> {
        let (table, stride) = (self.centres.table(), self.cells().next_multiple_of(BLOCK));
        let mut scanner = Scanner::new(Projection::kernel(), queries)?;
        let keys = vec![i32::MAX; GROUP.min(queries.len) * stride];
        let mut lines = BiasedKeys { keys, stride, biases: &self.biases };
        for group in (0..queries.len as u32).collect::<Vec<_>>().chunks(GROUP) {
            let tiles = table.tiles.expect("centres are bytes");
            scanner.scan(ScanInput::Tiles(tiles), 0..table.len, 0..0, group, &mut lines)?;
            lines.keys.chunks_exact_mut(stride).take(group.len()).for_each(&mut visit);
        }
        Ok(())
    }

    pub fn save<'a>(&'a self, file: &mut Writer<'a>) {
        self.centres.save(file, "centres");
        file.array("centre biases", &self.biases);
        file.array("probe limits", &self.limits);
    }

    pub fn load(file: &Reader, width: usize) -> Result<Self> {
        let (biases, limits) = (file.array("centre biases")?, file.array("probe limits")?);
        let router = Self { centres: Storage::load(file, "centres")?, biases, limits };
        let matched = holds_codes(router.centres.table(), width)
            && router.cells() == router.biases.len()
            && router.cells() > 0
            && (1..=32).contains(&router.limits.len());
        intact(matched, "its centres do not match its codes").map(|()| router)
    }
}

/// Whether a table from a file is of packed codes.
pub fn holds_codes(table: Table, width: usize) -> bool {
    table.rows.is_none() && (table.kernel(), table.width) == (Projection::kernel(), width)
}

fn two_cells(centres: Rows, nearest: &[Hit]) -> [u32; 2] {
    let (mut cells, mut from_first) = ([0; SPILL_CHOICES], [0; SPILL_CHOICES]);
    cells.iter_mut().zip(nearest).for_each(|(cell, hit)| *cell = hit.id as u32);
    let first = DistanceComputer::new(Projection::kernel(), centres.row(cells[0] as usize));
    first.measure(centres, &cells[..nearest.len()], &mut from_first);
    let loss = |nth: usize| {
        // The product of the two residuals, by the law of cosines.
        let product = (nearest[0].score + nearest[nth].score - f64::from(from_first[nth])) / 2.0;
        (nearest[nth].score + PARALLEL_PRICE * product * product / nearest[0].score.max(1.0)) as u64
    };
    [cells[0], cells[(1..nearest.len()).min_by_key(|&nth| loss(nth)).unwrap_or(0)]]
}

#[inline(always)]
fn excess(key: i32, nearest: i32, rank: u32) -> f32 {
    (key as f32 - nearest as f32) / nearest.max(1) as f32 * (rank as f32).sqrt()
}

struct BiasedKeys<'a> {
    keys: Vec<i32>,
    stride: usize,
    biases: &'a [i32],
}

impl Collector for BiasedKeys<'_> {
    fn take(&mut self, mut strip: Strip) -> Result<()> {
        let (first, biases) = (strip.first, &self.biases[strip.first..]);
        vectorized(
            #[inline(always)]
            || {
                for (nth, line) in
                    self.keys.chunks_exact_mut(self.stride).take(strip.queries.len()).enumerate()
                {
                    let pairs = strip.keys(nth).iter().zip(biases);
                    line[first..]
                        .iter_mut()
                        .zip(pairs)
                        .for_each(|(slot, (key, &bias))| *slot = key.wrapping_add(bias));
                }
            },
        );
        Ok(())
    }
}

/// Adds one query's cells to the visits. It bisects on the key and counts, so that nothing is sorted.
struct Probe<'a> {
    keys: &'a [i32],
    limit: f32,
    visits: &'a mut Visits,
}

impl Job for Probe<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self) {
        let Self { keys, limit, visits } = self;
        let mut lows = S::Ints::splat(i32::MAX);
        for vector in keys.chunks_exact(S::Ints::LANES) {
            lows = lows.min(S::Ints::read(vector));
        }
        // The highest key is that of the padding.
        let nearest = lows.smallest().min(i32::MAX - 1);
        let (mut last, mut stride) = (nearest, nearest.max(1) as f32 * limit);
        for _ in 0..BISECTIONS {
            stride /= 2.0;
            let (middle, mut rank) = (last.saturating_add((stride as i32).max(0)).min(i32::MAX - 1), 0);
            for vector in keys.chunks_exact(S::Ints::LANES) {
                rank += S::Ints::read(vector).at_most(S::Ints::splat(middle)).count_ones();
            }
            last = std::hint::select_unpredictable(excess(middle, nearest, rank) <= limit, middle, last);
        }
        let (query, mut best) = (visits.best.len() as u32, None);
        for (run, first) in keys.chunks(LONGEST_STRIP).zip((0..).step_by(LONGEST_STRIP)) {
            for column in Passing::new::<S::Ints>(run, last).columns() {
                if run[column] == nearest && best.is_none() {
                    best = Some(first + column as u32);
                } else {
                    visits.push(query, first + column as u32);
                }
            }
        }
        visits.best.push(best.unwrap_or(0));
    }
}
