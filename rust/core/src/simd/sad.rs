//! The sum of absolute differences of 16 bytes, in instructions that every CPU of its family has.
//! The compiler does not find them by itself.

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
#[inline(always)]
pub fn sum_abs_diff(a: &[u8; 16], b: &[u8; 16]) -> u32 {
    use std::arch::x86_64::*;
    // SAFETY: the `cfg` above guarantees SSE2, and each unaligned load reads one whole array.
    unsafe {
        let halves = _mm_sad_epu8(_mm_loadu_si128(a.as_ptr().cast()), _mm_loadu_si128(b.as_ptr().cast()));
        _mm_cvtsi128_si32(_mm_add_epi32(halves, _mm_shuffle_epi32::<0b1110>(halves))) as u32
    }
}

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
#[inline(always)]
pub fn sum_abs_diff(a: &[u8; 16], b: &[u8; 16]) -> u32 {
    use std::arch::aarch64::*;
    // SAFETY: the `cfg` above guarantees NEON, and each load reads one whole array.
    unsafe { vaddlvq_u8(vabdq_u8(vld1q_u8(a.as_ptr()), vld1q_u8(b.as_ptr()))).into() }
}

#[cfg(not(any(
    all(target_arch = "x86_64", target_feature = "sse2"),
    all(target_arch = "aarch64", target_feature = "neon")
)))]
#[inline(always)]
pub fn sum_abs_diff(a: &[u8; 16], b: &[u8; 16]) -> u32 {
    a.iter().zip(b).map(|(&a, &b)| u32::from(a.abs_diff(b))).sum()
}
