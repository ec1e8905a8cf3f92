//! The vote of Local NBNN (McCann and Lowe), which also ranks pictures when each is its own class.
//!
//! A query is a run of descriptors, each with a list of labelled neighbours. A descriptor gives every label
//! on its list the margin of that label's nearest neighbour over a background distance, raised to a power.
//! Labels that no list names cost nothing, so the result is sparse.

use std::ops::Range;

use crate::{Result, parallel, require};

const NEIGHBOURS_PER_TASK: usize = 1 << 18;
const MOST_LABELS: i64 = 1 << 28;

/// `width` neighbours for each descriptor, in any order. Those with a negative label gain nothing.
pub struct NeighborLists<'a> {
    pub distances: &'a [f32],
    pub labels: &'a [i64],
    pub descriptors: usize,
    pub width: usize,
    /// One distance for each descriptor. By default, that of its farthest finite neighbour.
    pub background: Option<&'a [f32]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Total {
    pub query: usize,
    pub label: usize,
    pub score: f32,
    pub voters: u32,
}

#[derive(Clone, Copy, Default)]
struct Accumulator {
    score: f64,
    voters: u32,
    /// What the latest voter has given so far.
    gain: f32,
    /// The number of the latest voter, plus one.
    voter: usize,
}

/// The totals by query and then by label, where query `q` has descriptors `offsets[q]..offsets[q + 1]`.
pub fn vote(neighbors: &NeighborLists, offsets: &[usize], power: f32) -> Result<Vec<Total>> {
    let NeighborLists { distances, labels, descriptors, width, background } = *neighbors;
    require!(
        distances.len() == descriptors * width && labels.len() == distances.len(),
        "distances and labels must have the same shape"
    );
    require!(background.is_none_or(|b| b.len() == descriptors), "background needs one value a descriptor");
    require!(
        offsets.first() == Some(&0) && offsets.last() == Some(&descriptors) && offsets.is_sorted(),
        "offsets must rise from 0 to the number of descriptors, {descriptors}"
    );
    require!(power > 0.0, "power must be positive, not {power}");
    let last_label = labels.iter().copied().fold(0, i64::max);
    require!(last_label < MOST_LABELS, "labels must be below {MOST_LABELS}, not {last_label}");

    let (queries, label_count) = (offsets.len() - 1, last_label as usize + 1);
    // Each task has its own accumulators, so it should read more than it has to clear.
    let tasks = (labels.len() / NEIGHBOURS_PER_TASK.max(4 * label_count)).max(1);
    let totals = parallel::map(parallel::ranges(queries, queries.div_ceil(tasks)), |queries| {
        let mut accumulators = vec![Accumulator::default(); label_count];
        let (mut voted_for, mut totals) = (Vec::new(), Vec::new());
        for query in queries {
            let voters = offsets[query]..offsets[query + 1];
            match power {
                1.0 => count(neighbors, voters, &mut accumulators, &mut voted_for, |margin| margin),
                2.0 => count(neighbors, voters, &mut accumulators, &mut voted_for, |margin| margin * margin),
                _ => count(neighbors, voters, &mut accumulators, &mut voted_for, |margin| margin.powf(power)),
            }
            voted_for.sort_unstable();
            totals.extend(voted_for.drain(..).map(|label| {
                let Accumulator { score, voters, .. } = std::mem::take(&mut accumulators[label as usize]);
                Total { query, label: label as usize, score: score as f32, voters }
            }));
        }
        Ok(totals)
    })?;
    Ok(totals.concat())
}

/// Adds these descriptors' votes to the accumulators, and lists each label that gains for the first time.
fn count(
    neighbors: &NeighborLists,
    voters: Range<usize>,
    accumulators: &mut [Accumulator],
    voted_for: &mut Vec<u32>,
    gain_of: impl Fn(f32) -> f32,
) {
    for voter in voters {
        let list = voter * neighbors.width..(voter + 1) * neighbors.width;
        let (distances, labels) = (&neighbors.distances[list.clone()], &neighbors.labels[list]);
        let background = match neighbors.background {
            Some(background) => background[voter],
            None => distances.iter().copied().filter(|d| d.is_finite()).fold(f32::MIN, f32::max),
        };
        for (&distance, &label) in distances.iter().zip(labels) {
            if label >= 0 && distance < background {
                let (accumulator, gain) = (&mut accumulators[label as usize], gain_of(background - distance));
                if accumulator.voters == 0 {
                    voted_for.push(label as u32);
                }
                let again = accumulator.voter == voter + 1;
                let given = if again { accumulator.gain } else { 0.0 };
                accumulator.gain = gain.max(given);
                accumulator.score += f64::from(accumulator.gain) - f64::from(given);
                accumulator.voters += u32::from(!again);
                accumulator.voter = voter + 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    const WIDTH: usize = 5;

    fn naive(lists: &[Vec<(u8, i64)>], query: usize, label: usize, power: f32) -> Total {
        let margins = lists.iter().filter_map(|list| {
            let nearest = list.iter().filter(|hit| hit.1 == label as i64).map(|hit| hit.0).min()?;
            Some(list.iter().map(|hit| hit.0).max()? - nearest).filter(|&margin| margin > 0)
        });
        let score = margins.clone().map(|margin| f32::from(margin).powi(power as i32)).sum();
        Total { query, label, score, voters: margins.count() as u32 }
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn agrees_with_the_definition(
            queries in vec(vec(vec((0u8..20, -1i64..6), WIDTH), 0..8), 0..5),
            power in prop_oneof![Just(1.0f32), Just(2.0), Just(3.0)],
        ) {
            let hits = queries.concat().concat();
            let (distances, labels): (Vec<_>, Vec<_>) = hits.iter().map(|&(d, l)| (f32::from(d), l)).unzip();
            let offsets: Vec<_> = (0..=queries.len()).map(|q| queries[..q].concat().len()).collect();
            let descriptors = hits.len() / WIDTH;
            let neighbors =
                NeighborLists { distances: &distances, labels: &labels, descriptors, width: WIDTH, background: None };
            let expected: Vec<_> = (0..queries.len())
                .flat_map(|query| (0..6).map(move |label| (query, label)))
                .map(|(query, label)| naive(&queries[query], query, label, power))
                .filter(|total| total.voters > 0)
                .collect();
            prop_assert_eq!(vote(&neighbors, &offsets, power).unwrap(), expected);
        }
    }
}
