//! Spherical hashing (Heo, Lee, He, Chang and Yoon): bit `i` says whether a row lies inside sphere `i`.
//!
//! Each radius is the median distance, so a sphere holds half of the rows. Training pushes apart the pivots
//! of spheres that share more than a quarter of the rows, and pulls together those that share less.

use rand::RngExt;

use crate::error::intact;
use crate::file::{Reader, Writer};
use crate::pairwise::pairwise;
use crate::scan::{Collector, Kernel, Lanes, ScanInput, Scanner, Split, Strip, Tiles};
use crate::simd::vectorized;
use crate::{Dtype, Matrix, Metric, Result, Rows, kmeans, parallel, random, require};

const SAMPLE_LEN: usize = 20_000;
const ROWS_PER_PIVOT: usize = 10;
const MOST_ROUNDS: usize = 60;
/// Training ends when the overlaps' mean error and deviation are below these shares of the ideal overlap.
const MEAN_TOLERANCE: f64 = 0.10;
const DEVIATION_TOLERANCE: f64 = 0.15;
pub const MOST_BITS: usize = 4096;

pub struct Spheres {
    pub pivots: Matrix,
    pub radii: Vec<f64>,
}

impl Spheres {
    pub fn new(pivots: Rows, radii: &[f64]) -> Result<Self> {
        check_bits(pivots.len)?;
        pivots.check(Metric::Euclidean, "pivots")?;
        require!(radii.len() == pivots.len, "there are {} pivots but {} radii", pivots.len, radii.len());
        require!(radii.iter().all(|&radius| radius >= 0.0), "radii must not be negative or NaN");
        Ok(Self { pivots: pivots.converted(pivots.dtype.max(Dtype::F32))?, radii: radii.to_vec() })
    }

    pub fn fit(rows: Rows, bits: usize, seed: u64) -> Result<Self> {
        check_bits(bits)?;
        require!(rows.len > 0, "X has no rows to fit spheres to");
        let largest = rows.check(Metric::Euclidean, "X")?;
        // Squared distances are compared as `f32`.
        require!(
            largest == 0.0 || (1e-15..1e15).contains(&largest),
            "X reaches {largest:e}: scale it into 1e-15 to 1e15"
        );
        let dtype = rows.dtype.max(Dtype::F32);
        let sample = rows.gather(&random::sample(rows.len, SAMPLE_LEN, seed))?.rows().converted(dtype)?;
        let sample = sample.rows();
        let mut random = random::generator(!seed);
        let mut pick = || [(); ROWS_PER_PIVOT].map(|()| random.random_range(0..sample.len as u32));
        let mut pivots: Vec<f64> = (0..bits).flat_map(|_| kmeans::mean(sample, &pick())).collect();
        let mut distances = crate::buffer::Buffer::<f32>::zeroed(bits * sample.len)?;
        for round in 1.. {
            let rounded = Rows::new(&pivots, rows.width).converted(dtype)?;
            pairwise(Metric::Euclidean, rounded.rows(), sample, distances.edit()?)?;
            let (radii, insides): (_, Vec<_>) =
                parallel::map(distances.chunks(sample.len), median_radius)?.into_iter().unzip();
            let excess = excess_overlaps(&insides, sample.len)?;
            if round == MOST_ROUNDS || is_balanced(&excess) {
                return Ok(Self { pivots: rounded, radii });
            }
            pivots = pushed_apart(&pivots, rows.width, &excess)?;
        }
        unreachable!("the last round returns")
    }

    /// Fills `codes` with the bits of each row, packed as `numpy.packbits` does.
    pub fn encode(&self, rows: Rows, name: &str, codes: &mut [u8]) -> Result<()> {
        let pivots = self.pivots.rows();
        rows.require_width(name, "the spheres' pivots", (pivots.len, pivots.width))?;
        rows.check(Metric::Euclidean, name)?;
        let kernel =
            Kernel::new(Metric::Euclidean, if pivots.dtype == Dtype::F64 { Lanes::F64 } else { Lanes::F32 });
        let mut tiles = Tiles::new(kernel, pivots.width);
        tiles.refill(pivots)?;
        let limits: Vec<i32> = self.radii.iter().map(|radius| kernel.key(radius * radius)).collect();
        let split = Split::new(rows.len, 1, kernel.pair_work(rows.width) * pivots.len, 192);
        let task_bytes = split.queries.first().map_or(1, |task| task.len()) * pivots.len / 8;
        parallel::map_on(split.threads, codes.chunks_mut(task_bytes).zip(split.queries), |(codes, task)| {
            let mut bits = Bits { limits: &limits, codes };
            Scanner::new(kernel, rows.slice(task))?.scan_all(
                ScanInput::Tiles(&tiles),
                0..pivots.len,
                &mut bits,
            )
        })?;
        Ok(())
    }

    pub(crate) fn save<'a>(&'a self, file: &mut Writer<'a>) {
        self.pivots.rows().save(file, "pivots");
        file.array("radii", &self.radii);
    }

    pub(crate) fn load(file: &Reader) -> Result<Self> {
        let spheres = Self::new(Matrix::load(file, "pivots")?.rows(), &file.array("radii")?);
        intact(spheres.is_ok(), "its spheres are impossible").and(spheres)
    }
}

pub(crate) fn check_bits(bits: usize) -> Result<()> {
    let allowed = bits.is_multiple_of(8) && (8..=MOST_BITS).contains(&bits);
    require!(allowed, "bits must be a multiple of 8 from 8 to {MOST_BITS}, not {bits}");
    Ok(())
}

/// The median distance, and one bit for each row that lies within it.
fn median_radius(distances: &[f32]) -> Result<(f64, Vec<u64>)> {
    let mut ordered: Vec<u32> = distances.iter().map(|distance| distance.to_bits()).collect();
    let (_, &mut inner, outside) = ordered.select_nth_unstable((distances.len() - 1) / 2);
    let outer = outside.iter().copied().min().unwrap_or(inner);
    let radius = f64::from(f32::from_bits(inner)).midpoint(f32::from_bits(outer).into());
    let word = |run: &[f32]| {
        run.iter().enumerate().fold(0, |word, (n, x)| word | u64::from(x.to_bits() <= inner) << n)
    };
    Ok((radius, distances.chunks(64).map(word).collect()))
}

/// For each pair of different spheres, the rows inside both as a share of the ideal quarter, less one.
fn excess_overlaps(insides: &[Vec<u64>], rows: usize) -> Result<Vec<Vec<f64>>> {
    parallel::map(0..insides.len(), |sphere| {
        let mut excess = vec![0.0; insides.len()];
        vectorized(
            #[inline(always)]
            || {
                for (other, inside) in insides.iter().enumerate().filter(|&(other, _)| other != sphere) {
                    let shared: u32 =
                        inside.iter().zip(&insides[sphere]).map(|(a, b)| (a & b).count_ones()).sum();
                    excess[other] = f64::from(shared) / (rows as f64 / 4.0) - 1.0;
                }
            },
        );
        Ok(excess)
    })
}

fn is_balanced(excess: &[Vec<f64>]) -> bool {
    let pairs = (excess.len() * (excess.len() - 1)) as f64;
    let mean = |of: fn(f64) -> f64| excess.iter().flatten().map(|&excess| of(excess)).sum::<f64>() / pairs;
    mean(f64::abs) <= MEAN_TOLERANCE && mean(|x| x * x) - mean(|x| x).powi(2) <= DEVIATION_TOLERANCE.powi(2)
}

fn pushed_apart(pivots: &[f64], width: usize, excess: &[Vec<f64>]) -> Result<Vec<f64>> {
    let moved = parallel::map(pivots.chunks(width).zip(excess), |(pivot, excess)| {
        let mut moved = pivot.to_vec();
        for (other, &force) in pivots.chunks(width).zip(excess) {
            let force = force / (2 * excess.len()) as f64;
            moved
                .iter_mut()
                .zip(pivot.iter().zip(other))
                .for_each(|(to, (here, there))| *to += force * (here - there));
        }
        Ok(moved)
    })?;
    Ok(moved.concat())
}

struct Bits<'a> {
    limits: &'a [i32],
    codes: &'a mut [u8],
}

impl Collector for Bits<'_> {
    fn take(&mut self, mut strip: Strip) -> Result<()> {
        let limits = self.limits[strip.first..][..strip.columns.end].as_chunks::<8>().0;
        vectorized(
            #[inline(always)]
            || {
                for (nth, &query) in strip.queries.iter().enumerate() {
                    let code = &mut self.codes[(query as usize * self.limits.len() + strip.first) / 8..];
                    for (byte, (keys, limits)) in
                        code.iter_mut().zip(strip.keys(nth).as_chunks::<8>().0.iter().zip(limits))
                    {
                        *byte = (0..8)
                            .fold(0, |byte, bit| byte | u8::from(keys[bit] <= limits[bit]) << (7 - bit));
                    }
                }
            },
        );
        Ok(())
    }
}
