//! Lloyd's k-means, with centres of the rows' own type so that assigning is an exact search.

use std::collections::HashSet;

use rand::RngExt;

use crate::search::{Cells, knn};
use crate::simd::{prefetch, vectorized};
use crate::{Dtype, Element, Matrix, Metric, Result, Rows, parallel, random, with_element};

/// Beyond this many centres, rows are first split into groups that are then clustered apart.
const MOST_IN_ONE_LEVEL: usize = 4096;

#[derive(Clone, Copy)]
pub struct KMeans {
    pub metric: Metric,
    pub rounds: usize,
    /// Training sees a sample of at most this many rows for each centre.
    pub rows_per_centre: usize,
    pub seed: u64,
}

impl KMeans {
    /// Centres for checked rows: `count` of them, or as many as there are rows.
    pub fn centres(self, rows: Rows, count: usize) -> Result<Matrix> {
        let (count, sample_len) = (count.min(rows.len), count.saturating_mul(self.rows_per_centre));
        if count == rows.len {
            return rows.converted(rows.dtype);
        }
        if sample_len < rows.len {
            return self
                .centres(rows.gather(&random::sample(rows.len, sample_len, self.seed))?.rows(), count);
        }
        if count > MOST_IN_ONE_LEVEL {
            self.in_two_levels(rows, count)
        } else {
            self.in_one_level(rows, count)
        }
    }

    /// Moves each centre that no row is nearest to onto a row, the farthest from its own centre first.
    ///
    /// Where one row is repeated, random starts and samples find little else.
    pub fn without_empty_cells(self, mut centres: Matrix, rows: Rows) -> Result<Matrix> {
        let distinct =
            |centres: Rows| (0..centres.len).map(|n| centres.row(n).bytes()).collect::<HashSet<_>>().len();
        let mut before = 0;
        while (before + 1..centres.rows().len).contains(&distinct(centres.rows())) {
            before = distinct(centres.rows());
            let mut nearest = Vec::with_capacity(rows.len);
            knn(self.metric, centres.rows(), Some(rows), 1, &mut |hits| {
                nearest.extend_from_slice(hits.all());
                Ok(())
            })?;
            let used: HashSet<i64> = nearest.iter().map(|hit| hit.id).collect();
            let mut farthest: Vec<usize> = (0..rows.len).filter(|&row| nearest[row].score > 0.0).collect();
            farthest.sort_by(|&a, &b| nearest[b].score.total_cmp(&nearest[a].score));
            let mut taken = HashSet::new();
            let spares =
                farthest.into_iter().map(|row| rows.row(row)).filter(|row| taken.insert(row.bytes()));
            let empty = (0..centres.rows().len).filter(|&cell| !used.contains(&(cell as i64)));
            empty.zip(spares).try_for_each(|(cell, row)| centres.put(cell, row))?;
        }
        Ok(centres)
    }

    fn in_one_level(self, rows: Rows, count: usize) -> Result<Matrix> {
        let mut centres = rows.gather(&random::sample(rows.len, count, !self.seed))?;
        let (mut random, mut cell_of) = (random::generator(self.seed), Vec::new());
        for _ in 0..self.rounds {
            let before = std::mem::replace(&mut cell_of, assign(self.metric, centres.rows(), rows)?);
            if before == cell_of {
                break;
            }
            let (offsets, order) = Cells::sort(&cell_of, count);
            // An empty cell starts again at a random row, which most likely lies in a crowded one.
            let spares: Vec<u32> = (0..count).map(|_| random.random_range(0..rows.len as u32)).collect();
            let members = |cell: usize| match &order[offsets[cell] as usize..offsets[cell + 1] as usize] {
                [] => &spares[cell..=cell],
                members => members,
            };
            with_element!(rows.dtype, T => {
                let tasks = centres.values_mut::<T>()?.chunks_exact_mut(rows.width).enumerate();
                let threads = parallel::threads_for(rows.bytes().len() * 100);
                parallel::map_on(threads, tasks, |(cell, centre)| {
                    move_to_middle(self.metric, rows, members(cell), centre);
                    Ok(())
                })?
            });
        }
        Ok(centres)
    }

    fn in_two_levels(self, rows: Rows, count: usize) -> Result<Matrix> {
        let groups = self.centres(rows, count.isqrt())?;
        let (offsets, order) = Cells::sort(&assign(self.metric, groups.rows(), rows)?, groups.rows().len);
        // Each group gets centres in proportion to its rows. Rounding the running total makes them add up.
        let share = |offset: u32| (u64::from(offset) * count as u64 / rows.len as u64) as usize;
        let parts = parallel::map(offsets.windows(2), |group| {
            let members = rows.gather(&order[group[0] as usize..group[1] as usize])?;
            match share(group[1]) - share(group[0]) {
                0 => Matrix::zeroed(rows.dtype, 0, rows.width),
                // A group that took nearly everything consists of equal rows; splitting it again gains
                // nothing.
                quota if quota > count / 2 => {
                    members.rows().gather(&random::sample(members.rows().len, quota, self.seed))
                }
                quota => self.centres(members.rows(), quota),
            }
        })?;
        let mut centres = Matrix::zeroed(rows.dtype, 0, rows.width)?;
        parts.iter().try_for_each(|part| centres.put(centres.rows().len, part.rows()))?;
        Ok(centres)
    }
}

/// The number of the nearest centre for each row.
pub fn assign(metric: Metric, centres: Rows, rows: Rows) -> Result<Vec<u32>> {
    let mut cells = Vec::with_capacity(rows.len);
    knn(metric, centres, Some(rows), 1, &mut |hits| {
        cells.extend(hits.all().iter().map(|hit| hit.id as u32));
        Ok(())
    })?;
    Ok(cells)
}

/// Moves `centre` to the mean of its members, or for codes to the majority of each bit.
fn move_to_middle<T: Element>(metric: Metric, rows: Rows, members: &[u32], centre: &mut [T]) {
    if metric.counts_bits() && T::TYPE == Dtype::U8 {
        let mut votes = vec![[0usize; 8]; rows.width];
        for &member in members {
            for (votes, byte) in votes.iter_mut().zip(rows.row(member as usize).bytes()) {
                (0..8).for_each(|bit| votes[bit] += usize::from(byte >> bit & 1));
            }
        }
        let majority =
            |votes: [usize; 8]| (0..8).map(|bit| u8::from(2 * votes[bit] > members.len()) << bit).sum::<u8>();
        centre.iter_mut().zip(votes).for_each(|(byte, votes)| *byte = T::nearest(majority(votes).into()));
        return;
    }
    let mean: Vec<T> = mean(rows, members).into_iter().map(T::nearest).collect();
    if !metric.normalizes_rows() || Rows::new(&mean, rows.width).check(metric, "").is_ok() {
        centre.copy_from_slice(&mean);
    }
}

pub(crate) fn mean(rows: Rows, members: &[u32]) -> Vec<f64> {
    #[inline(always)]
    fn add<T: Element>(sums: &mut [f64], row: &[T]) {
        sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += value.widened());
    }
    let mut sums = vec![0.0; rows.width];
    with_element!(rows.dtype, T => vectorized(#[inline(always)] || {
        for (nth, &member) in members.iter().enumerate() {
            members.get(nth + 4).inspect(|&&later| prefetch(rows.row(later as usize).bytes()));
            add(&mut sums, rows.row(member as usize).values::<T>());
        }
    }));
    sums.iter_mut().for_each(|sum| *sum /= members.len() as f64);
    sums
}
