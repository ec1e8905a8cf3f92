//! Finds the nearest rows: what to keep of a scan, and how to be sure of it.
//!
//! Bytes and bits are scored exactly. For floats every kernel is only a filter: a `Bound` says how
//! far a key can be from the truth, all rows that could still be among the nearest are kept, and those
//! few are scored again by direct subtraction in `f64`.

mod bound;
mod cells;
mod closest;
mod exact;
mod grid;
mod hits;
mod judge;
mod pass;
mod scope;
mod select;
mod shortlist;
mod table;

pub(crate) use bound::Bound;
pub use cells::Cells;
pub use exact::{knn, scan_range};
pub use grid::Grid;
pub use hits::{Deliver, Goal, Hit, Hits};
pub(crate) use judge::{Entry, Judge, Verdict, entry, entry_key};
pub use scope::{Blind, Mask, Scope};
pub(crate) use select::sort_distinct;
pub use table::{Store, Table};
