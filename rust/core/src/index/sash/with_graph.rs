//! The default `SashIndex`: a proximity graph of all rows, under a SASH of a sample of them.
//!
//! A query descends the SASH for its entry points, much as in HNSW, then runs a beam search on the graph.

use super::SashParameters;
use super::beam::Beam;
use super::codes::{Codes, Encoder};
use super::graph::Graph;
use super::hierarchy::Hierarchy;
use super::space::{Space, Walks, in_tasks, keep_lowest, walk_cost_in_batch};
use crate::buffer::Buffer;
use crate::error::intact;
use crate::file::{Reader, Writer};
use crate::index::{Built, Contents, Queries, Structure};
use crate::scan::DistanceComputer;
use crate::search::{Cells, Entry, Filter, Hits, ScalarQuantizer, Storage, Table};
use crate::{CowRows, Matrix, Result, Rows, parallel, random};

/// The levels below the hierarchy, which only the graph holds.
const GRAPH_LEVELS: u32 = 8;
const DESCENT_WIDTH: usize = 2;
const USUAL_BEAM: usize = 32;
/// Each place in the beam takes as long as this many rows of one query's scan.
const BEAM_COST: usize = 40;
/// The rows that are measured for each place in the beam.
const STEPS_PER_PLACE: usize = 14;

pub struct SashWithGraph {
    top: Top,
    graph: Graph,
    codes: Option<Codes>,
}

/// The top levels, with a copy of their rows that stays in the cache.
struct Top {
    hierarchy: Hierarchy,
    rows: Matrix,
    positions: Buffer<u32>,
}

pub fn build(given: Table, shuffled: Vec<u32>, parameters: SashParameters, seed: u64) -> Result<Built> {
    let mut codes = Codes::fit(given, seed)?;
    let space = Codes::space(codes.as_ref(), given);

    let top_numbers = &shuffled[..(given.len >> GRAPH_LEVELS).max(1)];
    let rows = space.rows.gather(top_numbers)?;
    let hierarchy =
        Hierarchy::build(Space { rows: rows.rows(), ..space }, parameters.parents, parameters.children)?;
    let mut top = Top { hierarchy, rows, positions: Buffer::default() };
    let order = top.layout(space)?;
    let mut position_of = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(&number, position)| position_of[number as usize] = position);
    let insertion_order: Vec<u32> = shuffled.iter().map(|&number| position_of[number as usize]).collect();
    top.positions = Buffer::copy_of(&insertion_order[..top_numbers.len()])?;

    let storage = Storage::unpacked(given.metric, given.gather(&order)?, given.largest);
    if let Some(codes) = &mut codes {
        codes.rows = codes.rows.rows().gather(&order)?;
    }
    let (space, mut graph) = (Codes::space(codes.as_ref(), storage.table()), Graph::default());
    graph.insert(space, &insertion_order, |nth_inserted, node| match nth_inserted < top.positions.len() {
        true => vec![insertion_order[0]],
        false => top.starts(space, &space.computer(node)),
    })?;
    let with_graph = SashWithGraph { top, graph, codes };
    Ok(Built { storage, order: Some(order), structure: Some(Box::new(with_graph)) })
}

impl Top {
    /// The nodes that a narrow descent keeps on all levels, nearest first.
    fn nearest(&self, space: Space, computer: &DistanceComputer) -> impl Iterator<Item = u32> {
        let mut kept = Vec::with_capacity(32);
        self.hierarchy.descend(Space { rows: self.rows.rows(), ..space }, computer, 0, |_, seen| {
            // So few are kept that picking them one by one beats a general selection.
            for place in 0..DESCENT_WIDTH.min(seen.len()) {
                let lowest = (place..seen.len()).min_by_key(|&nth| seen[nth]).unwrap_or(place);
                seen.swap(place, lowest);
            }
            seen.truncate(DESCENT_WIDTH);
            kept.extend_from_slice(seen);
        });
        kept.sort_unstable();
        kept.into_iter().map(|entry| entry as u32)
    }

    fn starts(&self, space: Space, computer: &DistanceComputer) -> Vec<u32> {
        self.nearest(space, computer)
            .take(2 * DESCENT_WIDTH)
            .map(|node| self.positions[node as usize])
            .collect()
    }

    /// The rows by their nearest top node, and those in depth-first order, so that near rows lie close
    /// together.
    fn layout(&self, space: Space) -> Result<Vec<u32>> {
        let (mut ranks, mut pending, mut next) = (vec![u32::MAX; self.hierarchy.len], vec![0], 0);
        while let Some(node) = pending.pop() {
            if ranks[node as usize] == u32::MAX {
                (ranks[node as usize], next) = (next, next + 1);
                pending.extend(self.hierarchy.children_of(node).iter().rev());
            }
        }
        let rank_of =
            |row: usize| ranks[self.nearest(space, &space.computer(row as u32)).next().unwrap_or(0) as usize];
        let parts = parallel::map(parallel::ranges(space.rows.len, 1024), |rows| {
            Ok(rows.map(rank_of).collect::<Vec<_>>())
        })?;
        Ok(Cells::sort(&parts.concat(), ranks.len()).1)
    }
}

impl SashWithGraph {
    pub fn load(file: &Reader, table: Table) -> Result<Self> {
        let graph = Graph::load(file, table.len)?;
        let hierarchy = Hierarchy::load(file, graph.links().len())?;
        let top =
            Top { hierarchy, rows: Matrix::load(file, "top rows")?, positions: file.array("top positions")? };
        let codes = Codes::load(file, table)?;
        let (rows, top_rows) = (Codes::space(codes.as_ref(), table).rows, top.rows.rows());
        let matched = (graph.links().len()..=table.len).contains(&rows.len)
            && (top_rows.dtype, top_rows.width) == (rows.dtype, rows.width)
            && (top_rows.len, top.positions.len()) == (top.hierarchy.len, top.hierarchy.len)
            && top.positions.iter().all(|&position| (position as usize) < graph.links().len());
        intact(matched, "its levels do not match its rows").map(|()| Self { top, graph, codes })
    }

    fn space<'a>(&'a self, table: Table<'a>) -> Space<'a> {
        Codes::space(self.codes.as_ref(), table)
    }

    fn walk(&self, table: Table, queries: Rows, k: usize, width: usize, filter: Filter) -> Result<Hits> {
        let (projection, thoroughness) =
            (self.codes.as_ref().and_then(Codes::projection), width as f64 / USUAL_BEAM as f64);
        let kept =
            projection.map_or(width, |projection| projection.shortlist_len(k, thoroughness).max(width));
        let mut beam = Beam::new(width, kept);
        let mut walk = |space, query, computer: &DistanceComputer, candidates: &mut Vec<Entry>| {
            beam.search(
                self.graph.links(),
                space,
                computer,
                &self.top.starts(space, computer),
                &mut |measured| {
                    if filter.hold_out.is_some() {
                        measured.retain(|&entry| !filter.holds_out(query, entry as u32));
                    }
                    // The search still passes through rows that may not be returned.
                    if filter.mask.is_some() {
                        let counts = |&&entry: &&Entry| filter.depth.is_some() || filter.allows(entry as u32);
                        candidates.extend(measured.iter().filter(counts));
                    }
                },
            );
            match filter.mask {
                Some(_) => keep_lowest(candidates, kept.saturating_add(filter.depth.unwrap_or(0))),
                None => candidates.extend(beam.entries()),
            }
        };
        let walks = match self.codes.as_ref().map(|codes| &codes.encoder) {
            Some(Encoder::Projection(projection)) => {
                let (space, projected) = (self.space(table), projection.encode_queries(queries)?);
                let reranker = projection.reranker(table, queries, &projected, (k, thoroughness), filter);
                return reranker.run(0..queries.len, |query, candidates| {
                    let code = projected.codes.rows().row(query);
                    walk(space, query, &DistanceComputer::new(space.kernel, code), candidates);
                    if filter.mask.is_some() {
                        candidates.sort_unstable();
                    }
                });
            }
            Some(Encoder::Quantizer(quantizer)) => {
                let (codes, bounds, _) = quantizer.encode_queries(queries, false)?;
                Walks { space: self.space(table), queries: CowRows::Owned(codes), bounds }
            }
            None => Walks::on_rows(table, queries),
        };
        let space = walks.space;
        walks.run(table, queries, k, filter, |query, computer, candidates| {
            walk(space, query, computer, candidates)
        })
    }
}

impl Structure for SashWithGraph {
    fn covered(&self) -> usize {
        self.graph.links().len()
    }

    fn search(
        &self,
        table: Table,
        queries: Queries,
        k: usize,
        effort: usize,
        filter: Filter,
    ) -> Result<Hits> {
        let width = effort.max(k).min(table.len);
        in_tasks(table, queries.rows, 16 * self.cost(table, width), filter, |queries, filter| {
            self.walk(table, queries, k, width, filter)
        })
    }

    fn usual_effort(&self) -> usize {
        USUAL_BEAM
    }

    fn least_effort(&self, k: usize) -> usize {
        k
    }

    fn scaled_effort(&self, effort: usize, k: usize, share: f64) -> usize {
        let ranks = k as f64 / share;
        (effort as f64 * (ranks / 10.0).max(1.0).powf(0.55))
            .max(if ranks > 10.0 { 1.25 * ranks } else { 0.0 })
            .round() as usize
    }

    fn cost(&self, _: Table, effort: usize) -> usize {
        effort.saturating_mul(BEAM_COST)
    }

    fn cost_in_batch(&self, table: Table, effort: usize, queries: usize) -> usize {
        walk_cost_in_batch(
            table,
            effort.saturating_add(USUAL_BEAM / 2).saturating_mul(STEPS_PER_PLACE),
            queries,
        )
    }

    fn takes(&self, added: Rows) -> bool {
        self.codes.as_ref().and_then(Codes::projection).is_none_or(|projection| projection.takes(added))
    }

    fn insert(&mut self, contents: &mut Contents, _: Rows) -> Result<()> {
        let (table, first) = (contents.storage.table(), self.graph.links().len());
        if let Some(codes) = &mut self.codes {
            codes.put(first, Space::of(table).rows.slice(first..table.len))?;
            if codes.quantizer().is_some_and(ScalarQuantizer::is_useless) {
                (self.top.rows, self.codes) = (table.gather(&self.top.positions)?, None);
            }
        }
        let space = Codes::space(self.codes.as_ref(), table);
        let insertion_order: Vec<u32> =
            random::shuffled(table.len - first, first as u64).iter().map(|n| n + first as u32).collect();
        self.graph.insert(space, &insertion_order, |_, node| self.top.starts(space, &space.computer(node)))
    }

    fn compact(&mut self, contents: &mut Contents, are_few: bool) -> Result<bool> {
        let (table, by_arrival) = (contents.storage.table(), contents.id_map.live_positions());
        if !are_few || self.covered() < table.len {
            return Ok(false);
        }
        let mut order: Vec<u32> = (0..by_arrival.len() as u32).collect();
        order.sort_unstable_by_key(|&number| by_arrival[number as usize]);
        let kept: Vec<u32> = order.iter().map(|&number| by_arrival[number as usize]).collect();
        let mut moved_to = vec![None; table.len];
        kept.iter().zip(0..).for_each(|(&old, new)| moved_to[old as usize] = Some(new));
        // A neighbour stands in for a top node that has gone. Near rows lie together, so any next one will do.
        let stand_in = |&node: &u32| {
            let nearby = [&[node], self.graph.links()[node as usize].nodes()].concat();
            let next = kept.partition_point(|&other| other < node).min(kept.len() - 1) as u32;
            nearby.into_iter().find_map(|node| moved_to[node as usize]).unwrap_or(next)
        };
        let positions: Vec<u32> = self.top.positions.iter().map(stand_in).collect();
        let graph = self.graph.without_removed(self.space(table), &kept, &moved_to)?;
        let storage = Storage::unpacked(table.metric, table.gather(&kept)?, table.largest);
        let codes = self.codes.as_ref().map(|codes| codes.rows.rows().gather(&kept)).transpose()?;
        let top_rows =
            codes.as_ref().map_or(Space::of(storage.table()).rows, Matrix::rows).gather(&positions)?;
        let (mut id_map, positions) =
            (contents.id_map.of_positions(&by_arrival)?, Buffer::copy_of(&positions)?);
        id_map.place(&order)?;
        (self.top.rows, self.top.positions, self.graph) = (top_rows, positions, graph);
        self.codes.iter_mut().zip(codes).for_each(|(own, kept)| own.rows = kept);
        *contents = Contents { storage, id_map };
        Ok(true)
    }

    fn is_outgrown(&self, stored: usize) -> bool {
        let top_len = self.top.hierarchy.len << GRAPH_LEVELS;
        self.codes.as_ref().and_then(Codes::quantizer).is_some_and(ScalarQuantizer::is_outgrown)
            && stored >= top_len + top_len / 8
    }

    fn save<'a>(&'a self, file: &mut Writer<'a>) {
        Codes::save(self.codes.as_ref(), file);
        self.top.hierarchy.save(file);
        self.top.rows.rows().save(file, "top rows");
        file.array("top positions", &self.top.positions);
        self.graph.save(file);
    }
}
