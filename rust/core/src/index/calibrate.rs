//! Finds the least effort that gives the recall asked for.
//!
//! Stored rows stand in for new queries. But a stored row has siblings, from the same picture or document,
//! that are easier to find than anything a new query has. So each is blind to the rows that arrived close to
//! it. Where the order of arrival shows no siblings, they may have been shuffled, and the nearest few
//! neighbours are left out of the count instead.

use super::{Index, Kind, Queries, Structure, Tuning};
use crate::search::{Blind, Goal, Hit, Hits, Scope};
use crate::{Result, random};

const COUNTED: usize = 10;
const SUSPECTED_SIBLINGS: usize = 6;
const QUERIES: usize = 600;
const LONGEST_BLIND_REACH: usize = 1024;
/// With fewer rows than this, scanning them is as fast as any structure.
const FEWEST_ROWS: usize = 2048;

#[derive(Clone, Copy)]
struct Trial<'a> {
    index: &'a Index,
    structure: &'a dyn Structure,
    queries: Queries<'a>,
    scope: Scope<'a>,
}

impl Index {
    pub(super) fn calibrate(&self) -> Result<Tuning> {
        let stored = self.table().len;
        let unmeasured = Tuning { effort: None, measured_recall: None, measured_at: stored, ..self.tuning };
        let exact = Tuning { measured_recall: Some(1.0), ..unmeasured };
        let (structure, is_large) = (self.structure.as_deref(), self.len() >= FEWEST_ROWS);
        let Some(target) = self.recipe.recall else {
            let effort = structure.map(Structure::usual_effort);
            return Ok(match self.recipe.kind {
                Kind::Exact => exact,
                Kind::Sash(_) => Tuning { effort, ..unmeasured },
                _ => Tuning { effort: effort.filter(|_| is_large), ..unmeasured },
            });
        };
        let Some(structure) = structure.filter(|_| is_large && target < 1.0) else { return Ok(exact) };

        // Without ids, hits are named by their numbers.
        let scope = Scope { ids: None, first_wins: true, ..self.contents.labels.scope() };
        let live: Vec<u32> = (0..stored as u32).filter(|&position| scope.allows(position)).collect();
        let chosen = random::sample(live.len(), QUERIES, self.recipe.seed ^ 1);
        let positions: Vec<u32> = chosen.iter().map(|&nth| live[nth as usize]).collect();
        let around: Vec<u32> = positions.iter().map(|&position| scope.number(position)).collect();
        let blind = Blind { around: &around, reach: (live.len() / 100).min(LONGEST_BLIND_REACH) as u32 };
        let scope = Scope { blind: Some(blind), ..scope };
        let found = self.with_stored(&positions, |queries| {
            let trial = Trial { index: self, structure, queries, scope };
            trial.least_effort(target, if trial.hides_siblings(blind)? { 0 } else { SUSPECTED_SIBLINGS })
        })?;
        Ok(found.map_or(exact, |(effort, recall)| Tuning {
            effort: Some(effort),
            measured_recall: Some(recall),
            ..exact
        }))
    }
}

impl Trial<'_> {
    /// Whether far more of the queries' neighbours lie within the blind's reach than chance would put there.
    fn hides_siblings(&self, blind: Blind) -> Result<bool> {
        let scope = Scope { blind: Some(Blind { reach: 0, ..blind }), ..self.scope };
        let found = self.index.through(
            self.structure,
            self.queries,
            COUNTED,
            self.structure.usual_effort(),
            scope,
        )?;
        let hidden = |(list, &around): (&[Hit], &u32)| {
            list.iter().filter(|hit| hit.id.abs_diff(around.into()) <= blind.reach.into()).count()
        };
        let share =
            found.lists().zip(blind.around).map(hidden).sum::<usize>() as f64 / found.all().len() as f64;
        Ok(share > 3.0 * f64::from(2 * blind.reach) / self.index.len() as f64 + 0.005)
    }

    /// The effort, to within a sixteenth, and its recall; none if scanning every row is as fast.
    fn least_effort(&self, target: f64, skipped: usize) -> Result<Option<(usize, f64)>> {
        let (Self { index, structure, queries, scope }, k) = (*self, skipped + COUNTED);
        let truth = index.exactly(queries.rows, Goal::Nearest(k), scope)?;
        let attempt = |effort| -> Result<Option<f64>> {
            let (recall, error) =
                recall(&index.through(structure, queries, k, effort, scope)?, &truth, skipped);
            Ok((recall - error / 2.0 >= target).then_some(recall))
        };
        let mut failing = structure.least_effort(k) - 1;
        let mut effort = structure.usual_effort().max(failing + 1);
        let mut recall = loop {
            if structure.cost(effort) >= index.table().len {
                return Ok(None);
            }
            match attempt(effort)? {
                Some(recall) => break recall,
                None => (failing, effort) = (effort, 2 * effort),
            }
        };
        while effort - failing > (effort / 16).max(1) {
            let middle = failing.midpoint(effort);
            match attempt(middle)? {
                Some(reached) => (effort, recall) = (middle, reached),
                None => failing = middle,
            }
        }
        Ok(Some((effort, recall)))
    }
}

/// The mean share found of the true hits after the `skipped` nearest, ties counted as right, and its standard error.
fn recall(found: &Hits, truth: &Hits, skipped: usize) -> (f64, f64) {
    let share = |(found, truth): (&[Hit], &[Hit])| {
        let right = |count: usize| match truth[..count.min(truth.len())].last() {
            Some(last) => found.iter().filter(|hit| hit.score <= last.score).count().min(count),
            None => 0,
        };
        (right(skipped + COUNTED) - right(skipped)).min(COUNTED) as f64 / COUNTED as f64
    };
    let shares: Vec<f64> = found.lists().zip(truth.lists()).map(share).collect();
    let count = shares.len() as f64;
    let mean = shares.iter().sum::<f64>() / count;
    (mean, shares.iter().map(|share| (share - mean).powi(2)).sum::<f64>().sqrt() / count)
}
