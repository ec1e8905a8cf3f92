//! The types that rows can have.

use half::f16;
use serde::{Deserialize, Serialize};

use crate::file::Stored;

/// From narrow to wide. Each type holds all values of the earlier ones, but for `I8` those of `U8`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord, Serialize, Deserialize)]
pub enum Dtype {
    #[serde(rename = "uint8")]
    U8,
    #[serde(rename = "int8")]
    I8,
    #[serde(rename = "float16")]
    F16,
    #[serde(rename = "float32")]
    F32,
    #[serde(rename = "float64")]
    F64,
}

impl Dtype {
    pub const ALL: [Self; 5] = [Self::U8, Self::I8, Self::F16, Self::F32, Self::F64];

    pub fn size(self) -> usize {
        [1, 1, 2, 4, 8][self as usize]
    }

    pub fn name(self) -> &'static str {
        ["uint8", "int8", "float16", "float32", "float64"][self as usize]
    }

    /// The narrowest type that holds all values of both.
    pub fn join(self, other: Self) -> Self {
        if self != other && self.max(other) == Self::I8 { Self::F16 } else { self.max(other) }
    }
}

pub trait Element: Stored + PartialOrd + Send + Sync {
    const TYPE: Dtype;

    /// The nearest value of this type.
    fn nearest(value: f64) -> Self;

    fn widened(self) -> f64;
}

macro_rules! element {
    ($type:ty, $dtype:ident, |$given:ident| $nearest:expr, |$own:ident| $widened:expr) => {
        impl Element for $type {
            const TYPE: Dtype = Dtype::$dtype;

            #[inline(always)]
            fn nearest($given: f64) -> Self {
                $nearest
            }

            #[inline(always)]
            fn widened(self) -> f64 {
                let $own = self;
                $widened
            }
        }
    };
}

element!(u8, U8, |value| nearest_byte(value), |own| own.into());
element!(i8, I8, |value| (nearest_byte(value + 128.0) ^ 128) as i8, |own| own.into());
element!(f16, F16, |value| f16::from_f64(value), |own| single_of(own).into());
element!(f32, F32, |value| value as f32, |own| own.into());
element!(f64, F64, |value| value, |own| own);

#[inline(always)]
fn nearest_byte(value: f64) -> u8 {
    // Adding 2^52 rounds, and leaves the integer in the low bits; unlike a cast, this vectorises.
    let clamped = if value > 0.0 { value } else { 0.0 };
    ((if clamped < 255.0 { clamped } else { 255.0 }) + 4_503_599_627_370_496.0).to_bits() as u8
}

/// `f16::to_f32` asks for the CPU's features on every call, which keeps loops from vectorising.
#[inline(always)]
fn single_of(value: f16) -> f32 {
    const REBIAS: u32 = (127 - 15) << 23;
    let (sign, magnitude) = (u32::from(value.to_bits() & 0x8000) << 16, u32::from(value.to_bits() & 0x7fff));
    let normal = (magnitude << 13) + if magnitude >= 0x7c00 { 2 * REBIAS } else { REBIAS };
    let subnormal = (magnitude as i32 as f32 / (1 << 24) as f32).to_bits();
    f32::from_bits(sign | if magnitude < 0x400 { subnormal } else { normal })
}

/// Evaluates the body with the named type standing for the elements of a [`Dtype`].
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $element:ident => $body:expr) => {
        $crate::with_element!($dtype, $element => $body; U8 u8, I8 i8, F16 $crate::f16, F32 f32, F64 f64)
    };
    ($dtype:expr, $element:ident => $body:expr; $($variant:ident $type:ty),*) => {
        match $dtype {
            $($crate::Dtype::$variant => {
                type $element = $type;
                $body
            })*
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_widens_as_its_library_has_it() {
        for value in (0..=u16::MAX).map(f16::from_bits) {
            let (ours, theirs) = (value.widened(), value.to_f64());
            assert!(ours.to_bits() == theirs.to_bits() || (ours.is_nan() && theirs.is_nan()), "{value}");
        }
    }
}
