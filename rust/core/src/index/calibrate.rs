//! Finds the least effort that gives the recall asked for, by hold-out validation.
//!
//! Unless the user has given queries, stored rows stand in for them. But a stored row has siblings, from the same picture or document,
//! that are easier to find than anything a new query has. So each search holds out the rows that arrived
//! close to its query, and the query's copies: the rows before a jump in distance. Where the order of arrival
//! shows no siblings, they may have been shuffled, and the nearest few rows are held out instead.

use super::{Index, IndexKind, Parameters, Queries, Structure, Tuning};
use crate::error::intact;
use crate::search::{Filter, Goal, Hit, Hits, HoldOut};
use crate::{Matrix, Result, Rows, random, require};

const RECALL_AT: usize = 10;
const SUSPECTED_SIBLINGS: usize = 6;
/// Copies are looked for among this many neighbours, and among eight times as many if all are equal.
const GROUND_TRUTH_LEN: usize = 128;
/// Neighbours count as copies if the next one is this many times as far.
const COPY_DISTANCE_RATIO: f64 = 2.5;
/// With fewer, the error of a measured recall is above 0.02.
const FEWEST_QUERIES: usize = 50;
pub const QUERIES: usize = 600;
const WIDEST_HOLD_OUT: usize = 1024;
/// With fewer rows than this, scanning them is as fast as any structure.
const FEWEST_ROWS: usize = 2048;

/// The queries are also judged in runs of this many, in their order of arrival, since sources may differ.
const RUN_QUERIES: usize = 100;
/// How far a run may fall short of the recall: about twice its standard error.
const RUN_TOLERANCE: f64 = 0.025;
/// Added rows are checked by themselves once they are this small a share of all, and so many.
const CHECKED_SHARE: usize = 128;
const FEWEST_CHECKED: usize = 100;
const CHECK_QUERIES: usize = 300;
/// So that chance does not raise the effort, check after check.
const CHECK_TOLERANCE: f64 = 0.015;

/// An effort and its recall; none if scanning every row is as fast.
type Found = Option<(usize, f64)>;

#[derive(Clone, Copy)]
struct Aim {
    recall: f64,
    /// The effort in use, if it is only to be checked.
    from: Option<usize>,
}

impl Aim {
    fn afresh(recall: f64) -> Self {
        Self { recall, from: None }
    }
}

impl Tuning {
    fn with(self, found: Found) -> Self {
        let (effort, recall) = found.unzip();
        Self { effort, measured_recall: recall.or(Some(1.0)), ..self }
    }

    fn raised_to(self, found: Found) -> Self {
        if found.map(|(effort, _)| effort) == self.effort { self } else { self.with(found) }
    }
}

#[derive(Clone, Copy)]
struct Trial<'a> {
    index: &'a Index,
    structure: &'a dyn Structure,
    queries: Queries<'a>,
    filter: Filter<'a>,
}

pub fn check_queries(parameters: Parameters, rows: Rows, queries: Rows) -> Result<()> {
    require!(parameters.recall.is_some(), "queries serve to measure the recall, so recall cannot be None");
    require!(
        queries.len >= FEWEST_QUERIES,
        "measuring the recall takes {FEWEST_QUERIES} queries, not {}",
        queries.len
    );
    queries.require_width("queries", "X", (rows.len, rows.width))?;
    queries.check(parameters.metric, "queries").map(drop)
}

impl Index {
    pub(super) fn calibrate(&self) -> Result<Tuning> {
        let stored = self.table().len;
        let unmeasured = Tuning { effort: None, measured_recall: None, measured_at: stored, ..self.tuning };
        let exact = Tuning { measured_recall: Some(1.0), ..unmeasured };
        let (structure, is_large) = (self.structure.as_deref(), self.len() >= FEWEST_ROWS);
        let Some(target) = self.parameters.recall else {
            let effort = structure.map(Structure::usual_effort);
            return Ok(match self.parameters.kind {
                IndexKind::Exact => exact,
                IndexKind::Sash(_) => Tuning { effort, ..unmeasured },
                IndexKind::Ivf { .. } | IndexKind::Hashed { .. } => {
                    Tuning { effort: effort.filter(|_| is_large), ..unmeasured }
                }
            });
        };
        let Some(structure) = structure.filter(|_| is_large && target < 1.0) else { return Ok(exact) };

        let found = match &self.trial_queries {
            Some(queries) => self.least_effort_on_queries(structure, queries.rows(), Aim::afresh(target)),
            None => self.least_effort_on_own_rows(structure, self.len(), Aim::afresh(target)),
        }?;
        Ok(exact.with(found))
    }

    /// The tuning once rows have been added. The effort never falls, as it may have been raised for a few.
    pub(super) fn tuning_after_growth(&self) -> Result<Tuning> {
        let (stored, Tuning { measured_at, checked_at, effort, .. }) = (self.table().len, self.tuning);
        let mut tuning = self.tuning;
        if stored >= measured_at + measured_at / 4 {
            let afresh = self.calibrate()?;
            let is_lower = afresh.effort.zip(effort).is_some_and(|(new, old)| new < old);
            tuning = if is_lower { Tuning { measured_at: stored, ..tuning } } else { afresh };
        }
        let latest = stored.saturating_sub(checked_at);
        if latest >= stored / CHECKED_SHARE { self.checked_on_latest(tuning, latest) } else { Ok(tuning) }
    }

    /// Raises the effort if the last `count` rows need that. They may come from a harder source.
    pub(super) fn checked_on_latest(&self, tuning: Tuning, count: usize) -> Result<Tuning> {
        let count = count.min(self.len());
        let Some((structure, aim)) = self.aim_of_check(tuning, count) else { return Ok(tuning) };
        let found = self.least_effort_on_own_rows(structure, count, aim)?;
        Ok(Tuning { checked_at: self.table().len, ..tuning.raised_to(found) })
    }

    /// Raises the effort if queries like the removed rows need that. They may be unlike all that is left.
    pub(super) fn checked_on_removed(&self, removed: Rows) -> Result<Tuning> {
        let Some((structure, aim)) = self.aim_of_check(self.tuning, removed.len) else {
            return Ok(self.tuning);
        };
        Ok(self.tuning.raised_to(self.least_effort_on_queries(structure, removed, aim)?))
    }

    pub(super) fn sample_of_removed(&self) -> Result<Matrix> {
        let filter = self.contents.id_map.filter();
        let removed: Vec<u32> = (0..self.table().len as u32).filter(|&at| !filter.allows(at)).collect();
        let chosen = random::sample(removed.len(), CHECK_QUERIES, self.parameters.seed);
        self.table().gather(&chosen.iter().map(|&nth| removed[nth as usize]).collect::<Vec<_>>())
    }

    fn aim_of_check(&self, tuning: Tuning, rows: usize) -> Option<(&dyn Structure, Aim)> {
        let is_due = rows >= FEWEST_CHECKED && self.trial_queries.is_none() && self.len() >= FEWEST_ROWS;
        let aim = Aim { recall: self.parameters.recall? - CHECK_TOLERANCE, from: Some(tuning.effort?) };
        Some((self.structure.as_deref().filter(|_| is_due)?, aim))
    }

    /// Without ids, hits are named by their numbers.
    fn filter_by_numbers(&self) -> Filter<'_> {
        Filter { ids: None, first_wins: true, ..self.contents.id_map.filter() }
    }

    fn least_effort_on_queries(&self, structure: &dyn Structure, queries: Rows, aim: Aim) -> Result<Found> {
        let filter = self.filter_by_numbers();
        self.with_queries(queries, |queries| {
            let nearest = self.exactly(queries.rows, Goal::Nearest(RECALL_AT), filter)?;
            intact(nearest.lists().all(|list| list.len() == RECALL_AT), "its rows are not numbers")?;
            let truth: Vec<f64> = nearest.lists().map(|list| list[RECALL_AT - 1].score).collect();
            Trial { index: self, structure, queries, filter }.least_effort(aim, &truth)
        })
    }

    /// The queries are some of the `latest` rows.
    fn least_effort_on_own_rows(&self, structure: &dyn Structure, latest: usize, aim: Aim) -> Result<Found> {
        let (filter, live) = (self.filter_by_numbers(), self.contents.id_map.live_positions());
        let (live, count) =
            (&live[live.len() - latest..], if aim.from.is_some() { CHECK_QUERIES } else { QUERIES });
        let chosen = random::sample(live.len(), count, self.parameters.seed ^ 1);
        let positions: Vec<u32> = chosen.iter().map(|&nth| live[nth as usize]).collect();
        let numbers: Vec<u32> = positions.iter().map(|&position| filter.number(position)).collect();
        let (window, no_siblings) =
            ((live.len() / 100).min(WIDEST_HOLD_OUT) as u32, vec![Vec::new(); numbers.len()]);
        let hold_out = HoldOut { numbers: &numbers, window, siblings: &no_siblings };
        self.with_stored(&positions, |queries| {
            let trial = Trial { index: self, structure, queries, filter };
            let fewest = if trial.order_shows_siblings(hold_out)? { 0 } else { SUSPECTED_SIBLINGS };
            let (siblings, truth) = trial.without(hold_out).ground_truth(fewest)?;
            trial.without(HoldOut { siblings: &siblings, ..hold_out }).least_effort(aim, &truth)
        })
    }
}

impl<'a> Trial<'a> {
    fn without(self, hold_out: HoldOut<'a>) -> Self {
        Self { filter: Filter { hold_out: Some(hold_out), ..self.filter }, ..self }
    }

    fn search(&self, effort: usize) -> Result<Hits> {
        self.index.through(self.structure, self.queries, RECALL_AT, effort, self.filter)
    }

    /// Whether far more neighbours lie within the hold-out's window than chance would put there.
    fn order_shows_siblings(&self, hold_out: HoldOut<'a>) -> Result<bool> {
        let HoldOut { numbers, window, .. } = hold_out;
        let found = self.without(HoldOut { window: 0, ..hold_out }).search(self.structure.usual_effort())?;
        let within = |(list, &own): (&[Hit], &u32)| {
            list.iter().filter(|hit| hit.id.abs_diff(own.into()) <= window.into()).count()
        };
        let share =
            found.lists().zip(numbers).map(within).sum::<usize>() as f64 / found.all().len().max(1) as f64;
        Ok(share > 3.0 * f64::from(2 * window) / self.index.len() as f64 + 0.005)
    }

    /// For each query, the positions of at least `fewest` siblings, and the score of the last hit that
    /// counts.
    fn ground_truth(&self, fewest: usize) -> Result<(Vec<Vec<u32>>, Vec<f64>)> {
        let (filter, metric) = (self.filter, self.index.table().metric);
        let mut nearest = self.index.exactly(self.queries.rows, Goal::Nearest(GROUND_TRUTH_LEN), filter)?;
        intact(nearest.lists().all(|list| list.len() == GROUND_TRUTH_LEN), "its rows are not numbers")?;
        if nearest.lists().filter(|list| list[GROUND_TRUTH_LEN - RECALL_AT].score == 0.0).count()
            > QUERIES / 100
        {
            nearest = self.index.exactly(self.queries.rows, Goal::Nearest(8 * GROUND_TRUTH_LEN), filter)?;
        }
        let ratio =
            (!metric.is_product()).then(|| COPY_DISTANCE_RATIO.powi(if metric.is_squared() { 2 } else { 1 }));
        let split = |list: &[Hit]| {
            let ends_copies = |pair: &[Hit]| ratio.is_some_and(|ratio| pair[1].score > ratio * pair[0].score);
            let copies =
                list[..=list.len() - RECALL_AT].windows(2).rposition(ends_copies).map_or(0, |last| last + 1);
            let (siblings, others) = list.split_at(copies.max(fewest));
            let id_map = &self.index.contents.id_map;
            let mut positions: Vec<u32> = siblings.iter().map(|hit| id_map.position(hit.id as u32)).collect();
            positions.sort_unstable();
            (positions, others[RECALL_AT - 1].score)
        };
        Ok(nearest.lists().map(split).unzip())
    }

    /// The effort is found to within a sixteenth.
    fn least_effort(&self, aim: Aim, truth: &[f64]) -> Result<Found> {
        let attempt = |effort| -> Result<Option<f64>> {
            let shares = shares_found(&self.search(effort)?, truth);
            let recall = mean(&shares);
            let error =
                shares.iter().map(|share| (share - recall).powi(2)).sum::<f64>().sqrt() / shares.len() as f64;
            let runs_hold = aim.from.is_some()
                || shares.chunks_exact(RUN_QUERIES).all(|run| mean(run) >= aim.recall - RUN_TOLERANCE);
            Ok((runs_hold && recall - error / 2.0 >= aim.recall).then_some(recall))
        };
        let mut failing = aim.from.unwrap_or(self.structure.least_effort(RECALL_AT)) - 1;
        let mut effort = aim.from.unwrap_or(self.structure.usual_effort()).max(failing + 1);
        let mut recall = loop {
            if self.structure.cost(self.index.table(), effort) >= self.index.table().len {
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

/// Each query's share of hits that score no worse than the last true one.
fn shares_found(found: &Hits, truth: &[f64]) -> Vec<f64> {
    let share = |(found, &last): (&[Hit], &f64)| match found.len() {
        RECALL_AT => found.partition_point(|hit| hit.score <= last) as f64 / RECALL_AT as f64,
        // A search goes on until such a list is full, which takes more effort or a scan.
        _ => 1.0,
    };
    found.lists().zip(truth).map(share).collect()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
