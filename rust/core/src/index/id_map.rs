//! The map between positions in storage, row numbers and the user's ids.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::buffer::Buffer;
use crate::error::intact;
use crate::file::{Reader, Writer};
use crate::search::{Filter, Mask};
use crate::{Error, Result, require};

#[derive(Default)]
pub struct IdMap {
    len: usize,
    history: History,
    /// The number at each position, unless they are equal.
    numbers: Option<Buffer<u32>>,
    /// The id of each number, unless they are equal.
    ids: Option<Buffer<i64>>,
    /// The positions that are not removed, unless that is all of them.
    live: Option<Mask>,
    /// The inverses of `numbers` and `ids`, made when first needed.
    position_of: OnceLock<Vec<u32>>,
    number_of: OnceLock<HashMap<i64, u32>>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct History {
    /// The highest id ever used. Default ids go on from it, so a removed row's id is never given out again.
    highest: Option<i64>,
    /// Whether some row arrived with a lower id than an earlier one.
    unordered: bool,
}

/// Some ids: listed, or flagged by a byte that is not zero at each one's place.
#[derive(Clone, Copy)]
pub enum IdSet<'a> {
    Listed(&'a [i64]),
    Flagged(&'a [u8]),
}

impl IdMap {
    pub fn live_count(&self) -> usize {
        self.live.as_ref().map_or(self.len, |live| live.count)
    }

    /// Every row that is not removed.
    #[inline]
    pub fn filter(&self) -> Filter<'_> {
        Filter {
            numbers: self.numbers.as_deref(),
            ids: self.ids.as_deref(),
            first_wins: self.numbers.is_none() && !self.history.unordered,
            mask: self.live.as_ref(),
            ..Filter::default()
        }
    }

    /// The positions of the rows that are not removed, in their order of arrival.
    pub fn live_positions(&self) -> Vec<u32> {
        let filter = self.filter();
        (0..self.len as u32)
            .map(|number| self.position(number))
            .filter(|&position| filter.allows(position))
            .collect()
    }

    /// The positions of those of `ids` that are in the index.
    pub fn mask_of(&self, ids: &[i64]) -> Mask {
        let mut mask = Mask::empty(self.len);
        ids.iter().filter_map(|&id| self.find(id)).for_each(|position| mask.set(position as usize, true));
        mask
    }

    /// The positions that are in `allow` and not in `deny`, unless neither is given.
    pub fn selection(&self, allow: Option<IdSet>, deny: Option<IdSet>) -> Result<Option<Mask>> {
        let allowed = allow.map(|ids| self.mask_of_set(ids, "allow")).transpose()?;
        let Some(denied) = deny.map(|ids| self.mask_of_set(ids, "deny")).transpose()? else {
            return Ok(allowed);
        };
        let allowed = allowed.or_else(|| self.live.clone()).unwrap_or_else(|| Mask::full(self.len));
        Ok(Some(Mask::from_words(
            allowed.words.iter().zip(denied.words).map(|(ours, denied)| ours & !denied).collect(),
        )))
    }

    fn mask_of_set(&self, ids: IdSet, name: &str) -> Result<Mask> {
        let flags = match ids {
            IdSet::Listed(ids) => return Ok(self.mask_of(ids)),
            IdSet::Flagged(flags) => flags,
        };
        let (filter, mut words) = (self.filter(), vec![0; self.len.div_ceil(64)]);
        for position in (0..self.len as u32).filter(|&position| filter.allows(position)) {
            let id = filter.id(position);
            require!(
                (id as usize) < flags.len(),
                "{name} is a mask over the ids from 0, of length {}, but the index has the id {id}; \
                 for a mask over its rows, pass index.ids[mask]",
                flags.len()
            );
            words[position as usize / 64] |= u64::from(flags[id as usize] != 0) << (position % 64);
        }
        Ok(Mask::from_words(words))
    }

    /// The ids for `count` new rows: the user's, if they are different and `may_exist` or are new, or else the
    /// next ones.
    pub fn admit(&self, count: usize, ids: Option<&[i64]>, may_exist: bool) -> Result<Vec<i64>> {
        let Some(ids) = ids else {
            let last = self.history.highest.unwrap_or(-1).max(-1);
            require!(
                last.checked_add(count as i64).is_some(),
                "the ids have reached the end of int64; pass ids"
            );
            return Ok((1..=count as i64).map(|step| last + step).collect());
        };
        require!(ids.len() == count, "there are {} ids for {count} rows", ids.len());
        if !self.continue_in_order(ids) {
            let mut seen = HashSet::with_capacity(ids.len());
            for &id in ids {
                require!(seen.insert(id), "the id {id} is given twice");
                require!(may_exist || self.find(id).is_none(), "the id {id} is in the index already");
            }
        }
        Ok(ids.to_vec())
    }

    /// Allocates for `append`, which then cannot fail.
    pub fn make_room(&mut self, ids: &[i64]) -> Result<()> {
        if self.ids.is_none() && !ids.iter().zip(self.len as i64..).all(|(&id, number)| id == number) {
            self.ids = Some(Buffer::copy_of(&(0..self.len as i64).collect::<Vec<_>>())?);
        }
        self.ids.as_mut().map(|known| known.reserve(ids.len())).transpose()?;
        self.numbers.as_mut().map(|numbers| numbers.reserve(ids.len())).transpose()?;
        Ok(())
    }

    /// Gives the next positions the ids that [`Self::admit`] has passed.
    pub fn append(&mut self, ids: &[i64]) -> Result<()> {
        self.make_room(ids)?;
        let added = self.len as u32..(self.len + ids.len()) as u32;
        self.ids.as_mut().map(|known| known.extend(ids)).transpose()?;
        self.numbers
            .as_mut()
            .map(|numbers| numbers.extend(&added.clone().collect::<Vec<_>>()))
            .transpose()?;
        if let Some(live) = &mut self.live {
            added.clone().for_each(|position| live.set(position as usize, true));
        }
        if let Some(position_of) = self.position_of.get_mut() {
            position_of.extend(added.clone());
        }
        if let Some(number_of) = self.number_of.get_mut() {
            number_of.extend(ids.iter().copied().zip(added));
        }
        self.history.unordered |= !self.continue_in_order(ids);
        self.history.highest = self.history.highest.max(ids.iter().copied().max());
        self.len += ids.len();
        Ok(())
    }

    pub fn positions_of(&self, ids: &[i64]) -> Result<Vec<u32>> {
        let find =
            |&id| self.find(id).ok_or_else(|| Error::Invalid(format!("the id {id} is not in the index")));
        ids.iter().map(find).collect()
    }

    pub fn remove(&mut self, positions: impl IntoIterator<Item = u32>) {
        for position in positions {
            self.live.get_or_insert_with(|| Mask::full(self.len)).set(position as usize, false);
        }
    }

    /// Removes the rows that were just appended, which uncovers any that they were to replace.
    pub fn withdraw(&mut self, ids: &[i64]) -> Result<()> {
        self.remove(self.positions_of(ids)?);
        self.number_of.take();
        Ok(())
    }

    /// Removes the rows whose ids later rows have taken. They lay at `positions`, but may have been moved.
    pub fn remove_replaced(&mut self, positions: Vec<u32>) {
        let filter = self.filter();
        let is_replaced =
            |&at: &u32| (at as usize) < self.len && filter.allows(at) && self.find(filter.id(at)) != Some(at);
        let moved = !positions.iter().all(is_replaced);
        self.remove(if moved { (0..self.len as u32).filter(is_replaced).collect() } else { positions });
    }

    /// A fresh map for the rows at `positions`, which are in their order of arrival.
    pub fn of_positions(&self, positions: &[u32]) -> Result<Self> {
        let mut id_map = Self::default();
        id_map.append(&positions.iter().map(|&position| self.filter().id(position)).collect::<Vec<_>>())?;
        id_map.history.highest = self.history.highest;
        Ok(id_map)
    }

    /// Says which number lies at each position. No row may be removed yet.
    pub fn place(&mut self, numbers: &[u32]) -> Result<()> {
        (self.numbers, self.position_of) = (Some(Buffer::copy_of(numbers)?), OnceLock::new());
        Ok(())
    }

    fn continue_in_order(&self, ids: &[i64]) -> bool {
        ids.is_sorted_by(|a, b| a < b) && ids.first().is_none_or(|&first| Some(first) > self.history.highest)
    }

    pub fn position(&self, number: u32) -> u32 {
        let Some(numbers) = &self.numbers else { return number };
        let invert = || {
            let mut positions = vec![0; numbers.len()];
            numbers.iter().zip(0..).for_each(|(&number, position)| positions[number as usize] = position);
            positions
        };
        made_once(&self.position_of, invert)[number as usize]
    }

    pub fn find(&self, id: i64) -> Option<u32> {
        let number = match &self.ids {
            None => u32::try_from(id).ok().filter(|&number| (number as usize) < self.len)?,
            Some(ids) if !self.history.unordered => ids.binary_search(&id).ok()? as u32,
            // While a row is being replaced, the later one wins.
            Some(ids) => {
                let is_live = |&(_, number): &(i64, u32)| self.filter().allows(self.position(number));
                *made_once(&self.number_of, || ids.iter().copied().zip(0..).filter(is_live).collect())
                    .get(&id)?
            }
        };
        Some(self.position(number)).filter(|&position| self.filter().allows(position))
    }

    pub fn save<'a>(&'a self, file: &mut Writer<'a>) {
        file.meta("labels", &self.history);
        self.numbers.iter().for_each(|numbers| file.array("numbers", numbers));
        self.ids.iter().for_each(|ids| file.array("ids", ids));
        self.live.iter().for_each(|live| file.array("live", &live.words));
    }

    pub fn load(file: &Reader, len: usize) -> Result<Self> {
        let numbers = file.optional_array::<u32>("numbers")?;
        let ids = file.optional_array::<i64>("ids")?;
        let live = file.optional_array::<u64>("live")?.map(|words| Mask::from_words(words.to_vec()));
        let is_permutation = |numbers: &Buffer<u32>| {
            let mut seen = Mask::empty(len);
            numbers
                .iter()
                .filter(|&&number| (number as usize) < len)
                .for_each(|&n| seen.set(n as usize, true));
            numbers.len() == len && seen.count == len
        };
        let fits = |live: &Mask| {
            live.words.len() == len.div_ceil(64) && live.positions().all(|p| (p as usize) < len)
        };
        let matched = numbers.as_ref().is_none_or(is_permutation)
            && ids.as_ref().is_none_or(|ids| ids.len() == len)
            && live.as_ref().is_none_or(fits);
        intact(matched, "its ids do not match its rows")?;
        Ok(Self { len, history: file.meta("labels")?, numbers, ids, live, ..Self::default() })
    }
}

/// Unlike `get_or_init`, this holds no lock while it works, which a forked child would wait on for ever.
fn made_once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = make();
        cell.get_or_init(|| value)
    })
}
