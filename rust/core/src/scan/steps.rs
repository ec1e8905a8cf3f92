//! What each metric adds to a running total for one vector of a row and one of a query.

use std::marker::PhantomData;

use crate::simd::{Floats, Ints, Vector};

pub trait Step {
    type V: Vector;
    /// Whether the step needs registers of its own, and so a smaller tile.
    const HEAVY: bool = false;
    /// Whether the score is `bias of the row + offset of the query - 2 * total`.
    const BIASED: bool = false;
    /// The steps that the tile loop takes for a word. A batch has each query's words in as many parts.
    const PARTS: usize = 1;

    fn step(total: Self::V, row: Self::V, query: Self::V) -> Self::V;

    /// What the tile loop makes of one of the [`Self::PARTS`] of a row's word.
    #[inline(always)]
    fn part(row: Self::V, _nth: usize) -> Self::V {
        row
    }

    /// A step with such a part, and that of a batch's query.
    #[inline(always)]
    fn step_of_part(total: Self::V, part: Self::V, query: Self::V) -> Self::V {
        Self::step(total, part, query)
    }
}

pub type Scalar<K> = <<K as Step>::V as Vector>::Scalar;

/// Squared distances and inner products of bytes, at one instruction for each vector.
pub struct ByteDot<V>(PhantomData<V>);

impl<V: Ints> Step for ByteDot<V> {
    type V = V;
    const HEAVY: bool = V::WIDENS_BYTES;
    const BIASED: bool = true;
    const PARTS: usize = if V::SPLITS_WORDS { 2 } else { 1 };

    #[inline(always)]
    fn step(total: V, row: V, query: V) -> V {
        total.add_dot(row, query)
    }

    #[inline(always)]
    fn part(row: V, nth: usize) -> V {
        row.half(nth)
    }

    #[inline(always)]
    fn step_of_part(total: V, part: V, query: V) -> V {
        total.add_half_dot(part, query)
    }
}

/// A step on differences of unsigned bytes, for signed ones.
pub struct Signed<K>(PhantomData<K>);

impl<K: Step<V: Ints>> Step for Signed<K> {
    type V = K::V;

    #[inline(always)]
    fn step(total: K::V, row: K::V, query: K::V) -> K::V {
        let signs = K::V::splat(0x8080_8080_u32 as i32);
        K::step(total, row.xor(signs), query.xor(signs))
    }
}

macro_rules! step {
    ($(#[$doc:meta])* $name:ident: $bound:ident $(, $flag:ident = $value:expr)*;
     |$total:ident, $row:ident, $query:ident| $body:expr) => {
        $(#[$doc])*
        pub struct $name<V>(PhantomData<V>);

        impl<V: $bound> Step for $name<V> {
            type V = V;
            $(const $flag: bool = $value;)*

            #[inline(always)]
            fn step($total: V, $row: V, $query: V) -> V {
                $body
            }
        }
    };
}

step!(
    /// Squared distances of bytes, for rows that have no bias at hand.
    ByteSquaredL2: Ints; |total, row, query| total.add_squares(row.abs_diff(query))
);
step!(
    /// [`ByteDot`] for a batch that has halved its queries.
    HalvedByteDot: Ints, BIASED = true; |total, row, query| total.add_doubled_dot(row, query)
);
step!(ByteL1: Ints, HEAVY = true; |total, row, query| total.add_bytes(row.abs_diff(query)));
step!(Hamming: Ints, HEAVY = V::LANES < 16; |total, row, query| total.add_popcount(row.xor(query)));
step!(
    /// Subtracts first, so that a common offset costs no digits and equal rows are exactly 0 apart.
    SquaredL2: Floats; |total, row, query| {
        let difference = row.sub(query);
        total.add_product(difference, difference)
    }
);
step!(L1: Floats, HEAVY = true; |total, row, query| total.add(row.sub(query).abs()));
step!(Dot: Floats; |total, row, query| total.add_product(row, query));
