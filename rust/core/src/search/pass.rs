//! One task's queries on their way over a table: picks the kernel and the collector, and joins the two.

use std::ops::Range;

use super::bound::Bound;
use super::closest::{Closest, NOTHING};
use super::refiner::Refiner;
use super::shortlist::Shortlists;
use super::{Entry, Filter, Goal, Hit, Hits, Table};
use crate::scan::{Collector, Kernel, Lanes, ScanInput, Scanner, Strip};
use crate::{Result, Rows};

pub struct Pass<'a> {
    scanner: Scanner<'a>,
    input: ScanInput<'a>,
    collector: AnyCollector<'a>,
}

#[allow(clippy::large_enum_variant, reason = "there is one for each task")]
enum AnyCollector<'a> {
    Closest(Closest, Kernel),
    Shortlists(Shortlists<'a>),
}

impl AnyCollector<'_> {
    fn get(&mut self) -> &mut dyn Collector {
        match self {
            Self::Closest(closest, _) => closest,
            Self::Shortlists(lists) => lists,
        }
    }
}

/// Adds a number to the positions that a collector sees.
struct Shifted<'a>(&'a mut dyn Collector, usize);

impl Collector for Shifted<'_> {
    fn take(&mut self, mut strip: Strip) -> Result<()> {
        strip.first += self.1;
        self.0.take(strip)
    }
}

impl Pass<'_> {
    /// Prepares a pass and hands it to `work`.
    pub fn run<T>(
        table: Table,
        queries: Rows,
        goal: Goal,
        filter: Filter,
        work: impl FnOnce(&mut Pass) -> Result<T>,
    ) -> Result<T> {
        let encoded = table
            .quantizer
            .map(|quantizer| quantizer.encode_queries(queries, filter.is_approximate))
            .transpose()?;
        // An approximate search never changes its kernel, or its hits would depend on the rest of the batch.
        let encoded =
            encoded.filter(|&(_, _, outliers)| filter.is_approximate || outliers * 16 <= queries.len);
        let (codes, bounds) = encoded.map(|(codes, bounds, _)| (codes, bounds)).unzip();
        let (kernel, input, scanned, bounds) = match (table.tiles, &codes, bounds) {
            (Some(tiles), Some(codes), Some(bounds)) => {
                (tiles.kernel, ScanInput::Tiles(tiles), codes.rows(), bounds)
            }
            _ => {
                let largest = table.largest.max(queries.check(table.metric, "queries")?);
                let kernel =
                    Kernel::fitting(table.metric, table.dtype.join(queries.dtype), table.width, largest);
                let inexact = if kernel.lanes == Lanes::U8 { 0 } else { queries.len };
                let bounds =
                    (0..inexact).map(|n| Bound::rounded(kernel, queries.row(n), table.largest)).collect();
                (kernel, table.originals(), queries, bounds)
            }
        };
        let plain = filter.numbers.is_none()
            && filter.ids.is_none()
            && filter.mask.is_none()
            && filter.hold_out.is_none();
        let collector = if goal.count() == 1 && plain && Vec::is_empty(&bounds) {
            AnyCollector::Closest(Closest(vec![NOTHING; queries.len]), kernel)
        } else {
            AnyCollector::Shortlists(Shortlists::new(Refiner {
                table,
                queries,
                kernel,
                bounds,
                filter,
                goal,
            }))
        };
        work(&mut Pass { scanner: Scanner::new(kernel, scanned)?.for_refinement(), input, collector })
    }

    pub fn scan(&mut self, range: Range<usize>, upcoming: Range<usize>, queries: &[u32]) -> Result<()> {
        self.scanner.scan(self.input, range, upcoming, queries, self.collector.get())
    }

    /// Scans another table, whose positions count from `first`. Its keys must be exact, as those of bytes are.
    pub fn scan_part(
        &mut self,
        (part, first): (Table, usize),
        range: Range<usize>,
        upcoming: Range<usize>,
        queries: &[u32],
    ) -> Result<()> {
        self.scanner.scan(
            part.originals(),
            range,
            upcoming,
            queries,
            &mut Shifted(self.collector.get(), first),
        )
    }

    /// A query's lowest entries so far, in a pass for more than one hit whose keys are exact.
    pub fn lowest(&mut self, query: usize) -> &[Entry] {
        match &mut self.collector {
            AnyCollector::Closest(..) => unreachable!("it keeps one hit"),
            AnyCollector::Shortlists(lists) => lists.lowest(query),
        }
    }

    /// How many rows have been scored precisely.
    pub fn rescored(&self) -> usize {
        match &self.collector {
            AnyCollector::Closest(..) => 0,
            AnyCollector::Shortlists(lists) => lists.ranking.rescored,
        }
    }

    /// Returns the hits so far and starts afresh.
    pub fn drain(&mut self) -> Result<Hits> {
        match &mut self.collector {
            AnyCollector::Shortlists(lists) => lists.drain(),
            AnyCollector::Closest(Closest(bests), kernel) => {
                let mut hits = Hits::with_capacity(bests.len(), bests.len())?;
                for best in bests {
                    let (key, position) = std::mem::replace(best, NOTHING);
                    let found = [Hit { score: kernel.score(key), id: position.into() }];
                    hits.push(&found[..usize::from(position != NOTHING.1)])?;
                }
                Ok(hits)
            }
        }
    }
}
