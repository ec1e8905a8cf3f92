//! The collector that keeps only the lowest key of each query.

use super::select::first_at_most;
use crate::Result;
use crate::scan::{Collector, Strip};
use crate::simd::{Job, Simd, dispatch};

pub const NOTHING: (i32, u32) = (i32::MAX, u32::MAX);

/// The key and position of the best row so far for each query. A tie goes to the lower position.
pub struct Closest(pub Vec<(i32, u32)>);

impl Collector for Closest {
    fn take(&mut self, strip: Strip) -> Result<()> {
        dispatch(Take(self, strip));
        Ok(())
    }
}

struct Take<'a, 'b>(&'a mut Closest, Strip<'a, 'b>);

impl Job for Take<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self) {
        let Self(Closest(bests), mut strip) = self;
        let first = strip.first;
        for (nth, &query) in strip.queries.iter().enumerate() {
            let (best, key) = (&mut bests[query as usize], strip.lowest::<S::Ints>(nth));
            if key <= best.0 {
                *best = (key, (first + first_at_most::<S::Ints>(strip.keys(nth), key)) as u32).min(*best);
            }
        }
    }
}
