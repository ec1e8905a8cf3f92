//! The distances that rows can be compared by.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    Euclidean,
    Sqeuclidean,
    Cosine,
    Manhattan,
    InnerProduct,
    Hamming,
    SphericalHamming,
}

impl Metric {
    pub const ALL: [(Self, &str); 7] = [
        (Self::Euclidean, "euclidean"),
        (Self::Sqeuclidean, "sqeuclidean"),
        (Self::Cosine, "cosine"),
        (Self::Manhattan, "manhattan"),
        (Self::InnerProduct, "inner_product"),
        (Self::Hamming, "hamming"),
        (Self::SphericalHamming, "spherical_hamming"),
    ];

    pub fn named(name: &str) -> Result<Self> {
        let found = Self::ALL.iter().find(|known| known.1 == name).map(|known| known.0);
        found.ok_or_else(|| {
            let names = Self::ALL.map(|known| known.1).join(", ");
            Error::Invalid(format!("there is no metric {name:?}; choose from {names}"))
        })
    }

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub fn counts_bits(self) -> bool {
        matches!(self, Self::Hamming | Self::SphericalHamming)
    }

    /// Whether scans compare rows by a sum of squared differences; for cosine, that of unit-length rows.
    pub(crate) fn is_squared(self) -> bool {
        matches!(self, Self::Euclidean | Self::Sqeuclidean | Self::Cosine)
    }

    /// The distance that users see, from the score that scans rank by.
    #[inline(always)]
    pub fn distance(self, score: f64) -> f64 {
        match self {
            Self::Euclidean => score.sqrt(),
            Self::Cosine => score / 2.0,
            _ => score,
        }
    }

    /// The inverse of [`Self::distance`].
    pub(crate) fn score(self, distance: f64) -> f64 {
        match self {
            Self::Euclidean => distance * distance.abs(),
            Self::Cosine => distance * 2.0,
            _ => distance,
        }
    }

    /// The metric by which rows are grouped or linked. An inner product is no measure of nearness.
    pub(crate) fn for_grouping(self) -> Self {
        if self == Self::InnerProduct { Self::Euclidean } else { self }
    }
}
