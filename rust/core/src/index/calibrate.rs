//! Finds the least effort that gives the recall asked for.
//!
//! Stored rows stand in for new queries. Each is blind to itself and to the rows that arrived close to it:
//! those often come from the same picture or document, and are easier to find than anything a new query has.

use super::{Index, Kind, Queries, Structure, Tuning};
use crate::search::{Blind, Goal, Hits, Scope};
use crate::{Result, random};

const K: usize = 10;
const QUERIES: usize = 600;
const LONGEST_BLIND_REACH: usize = 1024;
/// With fewer rows than this, scanning them is as fast as any structure.
const FEWEST_ROWS: usize = 2048;

impl Index {
    pub(super) fn calibrate(&self) -> Result<Tuning> {
        let unmeasured =
            Tuning { effort: None, measured_recall: None, measured_at: self.table().len, ..self.tuning };
        let exact = Tuning { measured_recall: Some(1.0), ..unmeasured };
        let structure = self.structure.as_deref();
        let Some(target) = self.recipe.recall else {
            let pays = self.len() >= FEWEST_ROWS || matches!(self.recipe.kind, Kind::Sash(_));
            let effort = structure.filter(|_| pays).map(Structure::usual_effort);
            return Ok(if matches!(self.recipe.kind, Kind::Exact) {
                exact
            } else {
                Tuning { effort, ..unmeasured }
            });
        };
        let Some(structure) = structure.filter(|_| self.len() >= FEWEST_ROWS && target < 1.0) else {
            return Ok(exact);
        };

        let (scope, live) = (self.contents.labels.scope(), self.contents.labels.live_count());
        let all: Vec<u32> = (0..self.table().len as u32).filter(|&position| scope.allows(position)).collect();
        let positions: Vec<u32> =
            random::sample(live, QUERIES, self.recipe.seed ^ 1).iter().map(|&n| all[n as usize]).collect();
        let around: Vec<u32> = positions.iter().map(|&position| scope.number(position)).collect();
        let blind = Blind { around: &around, reach: (live / 100).min(LONGEST_BLIND_REACH) as u32 };
        let scope = Scope { blind: Some(blind), first_wins: true, ..scope };
        let found =
            self.with_stored(&positions, |queries| self.least_effort(structure, queries, scope, target))?;
        Ok(found.map_or(exact, |(effort, recall)| Tuning {
            effort: Some(effort),
            measured_recall: Some(recall),
            ..exact
        }))
    }

    /// The effort, to within a sixteenth, and its recall; none if scanning every row is as fast.
    fn least_effort(
        &self,
        structure: &dyn Structure,
        queries: Queries,
        scope: Scope,
        target: f64,
    ) -> Result<Option<(usize, f64)>> {
        let truth = self.exactly(queries.rows, Goal::Nearest(K), scope)?;
        let attempt = |effort| -> Result<Option<f64>> {
            let (recall, error) = recall(&self.through(structure, queries, K, effort, scope)?, &truth);
            Ok((recall - error >= target).then_some(recall))
        };
        let (mut failing, mut effort) = (0, structure.usual_effort());
        let mut recall = loop {
            if structure.cost(effort) >= self.table().len {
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

/// The mean share of hits that are no farther than the last true one, and its standard error.
fn recall(found: &Hits, truth: &Hits) -> (f64, f64) {
    let share = |(found, truth): (&[crate::search::Hit], &[crate::search::Hit])| {
        let right = found.iter().filter(|hit| truth.last().is_some_and(|last| hit.score <= last.score));
        right.count() as f64 / K as f64
    };
    let shares: Vec<f64> = found.lists().zip(truth.lists()).map(share).collect();
    let count = shares.len() as f64;
    let mean = shares.iter().sum::<f64>() / count;
    (mean, shares.iter().map(|share| (share - mean).powi(2)).sum::<f64>().sqrt() / count)
}
