//! The three types that rows can have.

use serde::{Deserialize, Serialize};

use crate::file::Stored;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord, Serialize, Deserialize)]
pub enum Dtype {
    #[serde(rename = "uint8")]
    U8,
    #[serde(rename = "float32")]
    F32,
    #[serde(rename = "float64")]
    F64,
}

impl Dtype {
    pub fn size(self) -> usize {
        [1, 4, 8][self as usize]
    }

    pub fn name(self) -> &'static str {
        ["uint8", "float32", "float64"][self as usize]
    }
}

pub trait Element: Stored + Into<f64> + PartialOrd + Send + Sync {
    const TYPE: Dtype;

    /// The nearest value of this type.
    fn nearest(value: f64) -> Self;
}

impl Element for u8 {
    const TYPE: Dtype = Dtype::U8;

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        // Adding 2^52 rounds, and leaves the integer in the low bits; unlike a cast, this vectorises.
        let clamped = if value > 0.0 { value } else { 0.0 };
        ((if clamped < 255.0 { clamped } else { 255.0 }) + 4_503_599_627_370_496.0).to_bits() as u8
    }
}

impl Element for f32 {
    const TYPE: Dtype = Dtype::F32;

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Element for f64 {
    const TYPE: Dtype = Dtype::F64;

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }
}

/// Evaluates the body with the named type standing for the elements of a [`Dtype`].
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $element:ident => $body:expr) => {
        match $dtype {
            $crate::Dtype::U8 => {
                type $element = u8;
                $body
            }
            $crate::Dtype::F32 => {
                type $element = f32;
                $body
            }
            $crate::Dtype::F64 => {
                type $element = f64;
                $body
            }
        }
    };
}
