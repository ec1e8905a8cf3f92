//! Shorthand for methods that are one expression of intrinsics.

/// Defines inlined methods whose bodies are `unsafe` only because they need the module's instruction set,
/// which the CPU has wherever the vector type can be named.
#[allow(unused_macros, reason = "other architectures have only the portable level")]
macro_rules! forward {
    ($(fn $name:ident($($parameters:tt)*) -> $output:ty $body:block)*) => {
        $(
            #[inline(always)]
            fn $name($($parameters)*) -> $output {
                unsafe { $body }
            }
        )*
    };
}

/// Defines a float vector from its intrinsics, given as expressions over the named operands.
#[allow(unused_macros, reason = "other architectures have only the portable level")]
macro_rules! float_vector {
    ($name:ident($register:ty): $lanes:literal x $scalar:ty, $splat:ident, $add:ident, $sub:ident,
     |$total:ident, $a:ident, $b:ident| $add_product:expr, |$signed:ident| $abs:expr, |$parts:ident| $sum:expr) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name($register);

        // SAFETY: it is one register of `LANES` floats.
        unsafe impl Vector for $name {
            type Scalar = $scalar;
            const LANES: usize = $lanes;

            forward! {
                fn splat(value: $scalar) -> Self { Self($splat(value)) }
                fn add(self, other: Self) -> Self { Self($add(self.0, other.0)) }
                fn sub(self, other: Self) -> Self { Self($sub(self.0, other.0)) }
            }
        }

        impl Floats for $name {
            forward! {
                fn add_product(self, a: Self, b: Self) -> Self {
                    let ($total, $a, $b) = (self.0, a.0, b.0);
                    Self($add_product)
                }
                fn abs(self) -> Self {
                    let $signed = self.0;
                    Self($abs)
                }
                fn sum(self) -> $scalar {
                    let $parts = self.0;
                    $sum
                }
            }
        }
    };
}
