//! An inverted file of projected codes, in which every row is listed twice.
//!
//! The rows themselves stay in their order of arrival, and only the shortlist is read.

use super::router::{Router, holds_codes};
use crate::buffer::Buffer;
use crate::error::intact;
use crate::file::{Reader, Writer};
use crate::index::{Contents, Queries, Structure};
use crate::projection::{Budget, Projection};
use crate::search::{Cells, Entry, Filter, Hits, Storage, Table, entry, entry_key};
use crate::simd::properties;
use crate::{Result, Rows, parallel};

/// Times the root of the number of rows: the centres then take about as long to scan as the probed cells.
const CELLS_PER_ROOT: usize = 3;
const SCANNED_PER_ROOT: usize = 8;
/// Beside its code, an entry has a bias and a position.
const ENTRY_OVERHEAD: usize = 8;
/// Re-ranking a byte takes as long as scoring this many in a batch.
const RERANK_COST: usize = 24;

pub struct ProjectedIvf {
    projection: Projection,
    router: Router,
    lists: Lists,
    /// The two cells of each row that waits. Any rows beyond these were removed when adding them failed.
    waiting: Vec<[u32; 2]>,
    covered: usize,
}

/// Codes cell by cell. A last cell, which every query visits, has the waiting rows once each.
struct Lists {
    codes: Storage,
    offsets: Buffer<u32>,
    positions: Buffer<u32>,
}

impl Lists {
    /// Each entry is a cell, a row of `codes`, and the position of the row that it stands for.
    fn new(codes: Rows, entries: &[(u32, u32, u32)], cells: usize) -> Result<Self> {
        let (offsets, order) =
            Cells::sort(&entries.iter().map(|entry| entry.0).collect::<Vec<_>>(), cells + 1);
        let (rows, positions): (Vec<u32>, Vec<u32>) =
            order.iter().map(|&nth| entries[nth as usize]).map(|(_, row, position)| (row, position)).unzip();
        Ok(Self {
            codes: Storage::packed(Projection::METRIC, codes, Some(&rows), 255.0)?,
            offsets: Buffer::copy_of(&offsets)?,
            positions: Buffer::copy_of(&positions)?,
        })
    }

    fn cells(&self) -> Cells<'_> {
        Cells { table: self.codes.table(), offsets: &self.offsets }
    }
}

impl ProjectedIvf {
    pub fn train(table: Table, cells: Option<usize>, seed: u64) -> Result<Option<Self>> {
        let widest = (Budget::spare_bytes(table) / 2).saturating_sub(ENTRY_OVERHEAD + 1);
        let budget = Budget { widest, scanned: SCANNED_PER_ROOT * table.len.isqrt(), granule: 4 };
        // Entries are numbered as rows are, and the rows may double before the next build.
        let fitted = if table.len < 1 << 29 { Projection::fit(table, budget, seed)? } else { None };
        let Some((projection, codes)) = fitted else { return Ok(None) };
        let cells = cells.unwrap_or(CELLS_PER_ROOT * table.len.isqrt());
        let (router, cells_of) = Router::train(codes.rows(), cells, seed)?;
        let entries = cells_of.iter().zip(0..).flat_map(|(cells, row)| cells.map(|cell| (cell, row, row)));
        let lists = Lists::new(codes.rows(), &entries.collect::<Vec<_>>(), router.cells())?;
        Ok(Some(Self { projection, router, lists, waiting: Vec::new(), covered: table.len }))
    }

    pub fn load(file: &Reader, table: Table, projection: Projection) -> Result<Self> {
        let (offsets, positions) = (file.array("offsets")?, file.array::<u32>("positions")?);
        let lists = Lists { codes: Storage::load(file, "codes")?, offsets, positions };
        let (router, codes) = (Router::load(file, projection.width())?, lists.codes.table());
        let waiting = file.array::<u32>("waiting")?.as_chunks().0.to_vec();
        let covered = lists.positions.iter().max().map_or(0, |&last| last as usize + 1);
        Cells::check(&lists.offsets, codes.len)?;
        let matched = holds_codes(codes, projection.width())
            && (lists.offsets.len(), lists.positions.len()) == (router.cells() + 2, codes.len)
            && lists.cells().range(router.cells() as u32)
                == (codes.len.wrapping_sub(waiting.len())..codes.len)
            && waiting.as_flattened().iter().all(|&cell| (cell as usize) < router.cells())
            && covered <= table.len;
        intact(matched, "its lists do not match its rows")?;
        Ok(Self { projection, router, lists, waiting, covered })
    }

    fn thoroughness(&self, effort: usize) -> f64 {
        effort as f64 / self.usual_effort() as f64
    }

    /// Lists with no waiting rows, and with only those rows that `moved_to` gives a position.
    fn regrouped(&self, moved_to: impl Fn(u32) -> Option<u32>) -> Result<Lists> {
        let (lists, last) = (self.lists.cells(), self.router.cells() as u32);
        let sorted = (0..last).flat_map(|cell| lists.range(cell).map(move |nth| (cell, nth)));
        let waiting =
            lists.range(last).zip(&self.waiting).flat_map(|(nth, cells)| cells.map(|cell| (cell, nth)));
        let moved =
            |(cell, nth): (u32, usize)| Some((cell, nth as u32, moved_to(self.lists.positions[nth])?));
        let codes = lists.table.gather(&(0..lists.table.len as u32).collect::<Vec<_>>())?;
        Lists::new(codes.rows(), &sorted.chain(waiting).filter_map(moved).collect::<Vec<_>>(), last as usize)
    }

    fn search_task(
        &self,
        table: Table,
        queries: Rows,
        k: usize,
        effort: usize,
        filter: Filter,
    ) -> Result<Hits> {
        let (mut projected, thoroughness) =
            (self.projection.encode_queries(queries)?, self.thoroughness(effort));
        if properties().splits_words {
            // Half of the odd bytes go up and half down, which is little beside what the projection loses.
            let to_even = |byte: &mut u8| *byte = byte.saturating_add(*byte >> 1 & 1) & !1;
            projected.codes.values_mut::<u8>()?.iter_mut().for_each(to_even);
        }
        let mut visits = self.router.route(projected.codes.rows(), effort)?;
        if !self.waiting.is_empty() {
            (0..queries.len as u32).for_each(|query| visits.push(query, self.router.cells() as u32));
        }
        // The nearest rows are mostly found in both their cells, and half of the spare ones are.
        let wanted = filter.depth.unwrap_or(k);
        let count = (wanted + 3 * self.projection.shortlist_len(wanted, thoroughness)) / 2;
        let positions = &self.lists.positions[..];
        let of_entries =
            Filter { positions: Some(positions), numbers: None, ids: None, first_wins: true, ..filter };
        let of_entries = if filter.depth.is_some() {
            Filter { mask: None, depth: None, ..of_entries }
        } else {
            of_entries
        };
        self.lists.cells().scan_visits((projected.codes.rows(), &visits), count, of_entries, |pass, order| {
            let reranker = self.projection.reranker(table, queries, &projected, (k, thoroughness), filter);
            let hits = reranker.run(order.iter().map(|&query| query as usize), |query, candidates| {
                let with_position = |&nth: &Entry| entry(entry_key(nth), positions[nth as u32 as usize]);
                candidates.extend(pass.lowest(query).iter().map(with_position));
                // A row's two entries tie, but so may others between them.
                if !candidates.is_sorted() {
                    candidates.sort_unstable();
                }
                candidates.dedup();
            })?;
            if order.is_sorted() { Ok(hits) } else { Hits::unshuffled(&[hits], order) }
        })
    }
}

impl Structure for ProjectedIvf {
    fn covered(&self) -> usize {
        self.covered
    }

    fn search(
        &self,
        table: Table,
        queries: Queries,
        k: usize,
        effort: usize,
        filter: Filter,
    ) -> Result<Hits> {
        if effort >= self.router.cells() {
            // To probe every cell is to ask for the exact answer, which a scan gives.
            return Ok(Hits::none(queries.rows.len));
        }
        let wanted = self.projection.shortlist_len(filter.depth.unwrap_or(k), self.thoroughness(effort));
        let (threads, tasks) = self.lists.cells().tasks(queries.rows.len, effort, 2 * wanted);
        Hits::concat(parallel::map_on(threads, tasks, |task| {
            self.search_task(table, queries.rows.slice(task.clone()), k, effort, filter.for_queries(task))
        })?)
    }

    fn usual_effort(&self) -> usize {
        super::usual_probes(self.router.cells())
    }

    fn scaled_effort(&self, effort: usize, k: usize, share: f64) -> usize {
        super::scaled_probes(effort, k as f64 / share, self.covered, self.router.cells())
    }

    fn cost(&self, table: Table, effort: usize) -> usize {
        let (cells, width) = (self.router.cells(), self.projection.width());
        if effort >= cells {
            return usize::MAX;
        }
        let spares = self.projection.shortlist_len(10, self.thoroughness(effort)) - 10;
        let scanned = super::probing_cost(effort, self.lists.positions.len(), cells) + table.width;
        scanned * width / table.width + spares * RERANK_COST * table.dtype.size()
    }

    fn takes(&self, added: Rows) -> bool {
        self.projection.takes(added)
    }

    fn insert(&mut self, contents: &mut Contents, _: Rows) -> Result<()> {
        let table = contents.storage.table();
        let rows = table.rows.expect("the rows are kept").slice(self.covered..table.len);
        let codes = self.projection.encode(rows)?;
        let (cells_of, _) = self.router.assign(codes.rows())?;
        // All that can fail comes before the first change.
        self.lists.positions.reserve(rows.len)?;
        let (_, offsets) = (self.lists.positions.edit()?, self.lists.offsets.edit()?);
        self.lists.codes.append(codes.rows(), 255.0)?;
        offsets[offsets.len() - 1] += rows.len as u32;
        self.lists.positions.extend(&(self.covered as u32..table.len as u32).collect::<Vec<_>>())?;
        self.waiting.extend(cells_of);
        self.covered = table.len;
        if self.waiting.len() > super::most_waiting(table.len) {
            (self.lists, self.waiting) = (self.regrouped(Some)?, Vec::new());
        }
        Ok(())
    }

    fn compact(&mut self, contents: &mut Contents, are_few: bool) -> Result<bool> {
        let (table, kept) = (contents.storage.table(), contents.id_map.live_positions());
        if !are_few {
            return Ok(false);
        }
        let mut moved_to = vec![None; table.len];
        kept.iter().zip(0..).for_each(|(&old, new)| moved_to[old as usize] = Some(new));
        let lists = self.regrouped(|position| moved_to[position as usize])?;
        let storage = Storage::unpacked(table.metric, table.gather(&kept)?, table.largest);
        *contents = Contents { storage, id_map: contents.id_map.of_positions(&kept)? };
        self.covered = kept.partition_point(|&position| (position as usize) < self.covered);
        (self.lists, self.waiting) = (lists, Vec::new());
        Ok(true)
    }

    fn save<'a>(&'a self, file: &mut Writer<'a>) {
        self.projection.save(file);
        self.router.save(file);
        self.lists.codes.save(file, "codes");
        file.array("offsets", &self.lists.offsets);
        file.array("positions", &self.lists.positions);
        file.array("waiting", self.waiting.as_flattened());
    }
}
