//! Finds the nearest rows: what to keep of a scan, and how to be sure of it.
//!
//! Bytes and bits are scored exactly. For floats every kernel only prunes: a `Bound` says how far a key can
//! be from the truth, all rows that could still be among the nearest are kept, and the `Refiner` scores those
//! few again by direct subtraction in `f64`.

mod bound;
mod cells;
mod closest;
mod exact;
mod filter;
mod hits;
mod pass;
mod refiner;
mod scalar_quantizer;
mod select;
mod shortlist;
mod table;

pub(crate) use bound::Bound;
pub use cells::{Cells, Visits};
pub use exact::{knn, scan_all, scan_range};
pub use filter::{Filter, HoldOut, Mask};
pub use hits::{Deliver, Goal, Hit, Hits};
pub(crate) use refiner::{Entry, Ranking, Refiner, entry, entry_key};
pub use scalar_quantizer::ScalarQuantizer;
pub(crate) use select::Passing;
pub use table::{Storage, Table};
