//! The distances that rows can be compared by. A new metric is one more line in the table below.
//!
//! Other modules never ask which metric they have, only for its [`Formula`] and [`Transform`], and no match
//! on a formula has a wildcard arm. So a new formula does not compile until every kernel has a step for it.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

macro_rules! metrics {
    ($($variant:ident = $name:literal: $formula:expr, $transform:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Metric {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Metric {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            #[inline(always)]
            fn definition(self) -> (&'static str, Formula, Transform) {
                match self {
                    $(Self::$variant => ($name, $formula, $transform),)*
                }
            }
        }
    };
}

metrics! {
    Euclidean = "euclidean": Formula::SquaredL2(Scaling::None), Transform::Root;
    Sqeuclidean = "sqeuclidean": Formula::SquaredL2(Scaling::None), Transform::Identity;
    Cosine = "cosine": Formula::SquaredL2(Scaling::Unit), Transform::Half;
    Correlation = "correlation": Formula::SquaredL2(Scaling::CentredUnit), Transform::Half;
    Manhattan = "manhattan": Formula::L1, Transform::Identity;
    InnerProduct = "inner_product": Formula::NegatedDot, Transform::Identity;
    Hamming = "hamming": Formula::Hamming(None), Transform::Identity;
    SphericalHamming = "spherical_hamming": Formula::Hamming(Some(Divisor::Shared)), Transform::Identity;
    Jaccard = "jaccard": Formula::Hamming(Some(Divisor::Union)), Transform::Identity;
}

/// The score that scans compute and rank by.
#[derive(Clone, Copy)]
pub(crate) enum Formula {
    SquaredL2(Scaling),
    L1,
    NegatedDot,
    Hamming(Option<Divisor>),
}

/// What is done to rows before they are compared.
#[derive(Clone, Copy)]
pub(crate) enum Scaling {
    None,
    Unit,
    /// The row's own mean is taken off first.
    CentredUnit,
}

/// What the number of differing bits is divided by.
#[derive(Clone, Copy)]
pub(crate) enum Divisor {
    /// The bits that both rows have set, and a tenth (Heo et al.).
    Shared,
    /// The bits that either has set.
    Union,
}

impl Divisor {
    /// The ratio, from the bits that differ and the bits set in the two rows together.
    #[inline(always)]
    pub fn ratio(self, differing: i32, set: i32) -> f32 {
        match self {
            Self::Shared => 10.0 * differing as f32 / (5.0 * set.wrapping_sub(differing) as f32 + 1.0),
            Self::Union => differing as f32 / (set.wrapping_add(differing) >> 1).max(1) as f32,
        }
    }
}

/// The rising function that turns a score into the distance that users see.
#[derive(Clone, Copy)]
pub(crate) enum Transform {
    Identity,
    Root,
    Half,
}

/// How the rounding error of a row is measured.
#[derive(Clone, Copy)]
pub(crate) enum Norm {
    L1,
    L2,
}

impl Metric {
    pub fn named(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|metric| metric.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|metric| metric.name()).collect();
            Error::Invalid(format!("there is no metric {name:?}; choose from {}", names.join(", ")))
        })
    }

    pub fn name(self) -> &'static str {
        self.definition().0
    }

    #[inline(always)]
    pub(crate) fn formula(self) -> Formula {
        self.definition().1
    }

    #[inline(always)]
    pub(crate) fn transform(self) -> Transform {
        self.definition().2
    }

    /// The distance that users see, from the score that scans rank by.
    #[inline(always)]
    pub fn distance(self, score: f64) -> f64 {
        match self.transform() {
            Transform::Identity => score,
            Transform::Root => score.sqrt(),
            Transform::Half => score / 2.0,
        }
    }

    /// The inverse of [`Self::distance`].
    pub(crate) fn score(self, distance: f64) -> f64 {
        match self.transform() {
            Transform::Identity => distance,
            Transform::Root => distance * distance.abs(),
            Transform::Half => distance * 2.0,
        }
    }

    /// Whether rows are packed bits.
    #[inline(always)]
    pub fn counts_bits(self) -> bool {
        match self.formula() {
            Formula::Hamming(_) => true,
            Formula::SquaredL2(_) | Formula::L1 | Formula::NegatedDot => false,
        }
    }

    /// Whether scores are squares, so that only their roots obey the triangle inequality.
    #[inline(always)]
    pub(crate) fn is_squared(self) -> bool {
        match self.formula() {
            Formula::SquaredL2(_) => true,
            Formula::L1 | Formula::NegatedDot | Formula::Hamming(_) => false,
        }
    }

    /// Whether scores are negated products: they can be negative, and a row need not be its own nearest.
    #[inline(always)]
    pub(crate) fn is_product(self) -> bool {
        match self.formula() {
            Formula::NegatedDot => true,
            Formula::SquaredL2(_) | Formula::L1 | Formula::Hamming(_) => false,
        }
    }

    #[inline(always)]
    pub(crate) fn normalizes_rows(self) -> bool {
        matches!(self.formula(), Formula::SquaredL2(Scaling::Unit | Scaling::CentredUnit))
    }

    #[inline(always)]
    pub(crate) fn centres_rows(self) -> bool {
        matches!(self.formula(), Formula::SquaredL2(Scaling::CentredUnit))
    }

    #[inline(always)]
    pub(crate) fn divisor(self) -> Option<Divisor> {
        if let Formula::Hamming(divisor) = self.formula() { divisor } else { None }
    }

    /// The norm that bounds how far rounding a row can move its scores.
    #[inline(always)]
    pub(crate) fn error_norm(self) -> Norm {
        match self.formula() {
            Formula::SquaredL2(_) | Formula::NegatedDot => Norm::L2,
            Formula::L1 | Formula::Hamming(_) => Norm::L1,
        }
    }

    /// The metric by which rows are grouped or linked. An inner product is no measure of nearness.
    pub(crate) fn for_grouping(self) -> Self {
        if self.is_product() { Self::Euclidean } else { self }
    }
}
