//! What a search looks for, and what it finds.

use std::borrow::Borrow;

use crate::buffer::reserve;
use crate::{Metric, Result};

#[derive(Clone, Copy)]
pub enum Goal {
    Nearest(usize),
    /// Inclusive. With `rounded`, distances and radius are compared as the `f32` that the user sees.
    Within {
        radius: f64,
        rounded: bool,
    },
}

impl Goal {
    /// The most hits that a query can have.
    pub(crate) fn count(self) -> usize {
        match self {
            Self::Nearest(k) => k,
            Self::Within { .. } => usize::MAX,
        }
    }

    #[inline]
    pub(crate) fn reaches(self, metric: Metric, score: f64) -> bool {
        match self {
            Self::Nearest(_) => true,
            Self::Within { radius, rounded: true } => metric.distance(score) as f32 <= radius as f32,
            Self::Within { radius, rounded: false } => metric.distance(score) <= radius,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    /// What the row is ranked by; [`Metric::distance`] gives its distance.
    pub score: f64,
    pub id: i64,
}

impl Hit {
    /// Orders by score, then id, in one comparison without branches.
    #[inline(always)]
    pub(crate) fn rank(&self) -> i128 {
        let bits = (self.score + 0.0).to_bits() as i64;
        (i128::from(bits ^ (bits >> 63 & i64::MAX)) << 64) + i128::from(self.id)
    }
}

/// Takes the hits of one run of queries after another.
pub type Deliver<'a> = &'a mut dyn FnMut(Hits) -> Result<()>;

/// A list of hits, best first, for each query.
#[derive(Default)]
pub struct Hits {
    hits: Vec<Hit>,
    ends: Vec<usize>,
}

impl Hits {
    pub fn with_capacity(queries: usize, hits: usize) -> Result<Self> {
        let mut empty = Self { hits: Vec::new(), ends: Vec::with_capacity(queries) };
        reserve(&mut empty.hits, hits)?;
        Ok(empty)
    }

    /// An empty list for each query.
    pub fn none(queries: usize) -> Self {
        Self { hits: Vec::new(), ends: vec![0; queries] }
    }

    /// Cuts a batch into runs of queries whose hits take little memory beside the final arrays.
    pub fn runs(queries: usize, k: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
        let threads = crate::parallel::threads();
        let runs = queries.div_ceil(((1 << 19) / k.max(16)).max(48) * threads);
        crate::parallel::ranges(queries, queries.div_ceil(runs.max(1)))
    }

    /// Adds the list of the next query.
    #[inline]
    pub fn push(
        &mut self,
        list: impl IntoIterator<Item: Borrow<Hit>, IntoIter: ExactSizeIterator>,
    ) -> Result<()> {
        let list = list.into_iter();
        reserve(&mut self.hits, list.len())?;
        self.hits.extend(list.map(|hit| *hit.borrow()));
        self.ends.push(self.hits.len());
        Ok(())
    }

    pub fn queries(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn of(&self, query: usize) -> &[Hit] {
        &self.hits[query.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[query]]
    }

    pub fn lists(&self) -> impl ExactSizeIterator<Item = &[Hit]> {
        (0..self.queries()).map(|query| self.of(query))
    }

    /// The queries that have fewer than `k` hits.
    pub fn shorter_than(&self, k: usize) -> Vec<u32> {
        (0..).zip(self.lists()).filter(|(_, list)| list.len() < k).map(|(query, _)| query).collect()
    }

    pub fn all(&self) -> &[Hit] {
        &self.hits
    }

    pub fn with_ids(mut self, new_id: impl Fn(i64) -> i64) -> Self {
        self.hits.iter_mut().for_each(|hit| hit.id = new_id(hit.id));
        self
    }

    /// The queries of one part after those of another.
    pub fn concat(mut parts: Vec<Self>) -> Result<Self> {
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let mut joined = Self::with_capacity(0, parts.iter().map(|part| part.hits.len()).sum())?;
        for part in parts {
            joined.ends.extend(part.ends.iter().map(|end| joined.hits.len() + end));
            joined.hits.extend(part.hits);
        }
        Ok(joined)
    }

    /// Puts back the lists of queries that were searched in this `order`, in parts of one length.
    pub fn unshuffled(parts: &[Self], order: &[u32]) -> Result<Self> {
        let (mut places, part_len) = (vec![0; order.len()], parts.first().map_or(1, Self::queries));
        order.iter().zip(0..).for_each(|(&query, place)| places[query as usize] = place);
        let mut hits = Self::with_capacity(order.len(), parts.iter().map(|part| part.all().len()).sum())?;
        places.into_iter().try_for_each(|place| hits.push(parts[place / part_len].of(place % part_len)))?;
        Ok(hits)
    }

    /// Joins what the same queries found among different rows.
    pub fn merge(mut parts: Vec<Self>, goal: Goal) -> Result<Self> {
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let (mut merged, mut list) = (Self::default(), Vec::new());
        for query in 0..parts[0].queries() {
            list.clear();
            parts.iter().for_each(|part| list.extend_from_slice(part.of(query)));
            list.sort_by_key(Hit::rank);
            merged.push(&list[..list.len().min(goal.count())])?;
        }
        Ok(merged)
    }

    /// Gives each of the ascending `queries` the next list of `better`.
    pub fn replace(self, queries: &[u32], better: &Self) -> Result<Self> {
        let (mut result, mut replacements) = (Self::default(), queries.iter().zip(better.lists()).peekable());
        for (query, list) in self.lists().enumerate() {
            let replacement = replacements.next_if(|&(&number, _)| number as usize == query);
            result.push(replacement.map_or(list, |(_, list)| list))?;
        }
        Ok(result)
    }

    /// Leaves out of each list the hit with its query's own id, or else the last.
    pub fn without_selves(self, ids: impl Iterator<Item = i64>) -> Result<Self> {
        let mut result = Self::with_capacity(self.queries(), self.hits.len())?;
        for (list, id) in self.lists().zip(ids) {
            let own = list.iter().position(|hit| hit.id == id).unwrap_or(list.len().saturating_sub(1));
            result.hits.extend_from_slice(&list[..own]);
            result.push(list.get(own + 1..).unwrap_or_default())?;
        }
        Ok(result)
    }
}
