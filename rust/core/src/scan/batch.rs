//! Queries in the form that the tile loop broadcasts.

use super::kernel::{Bias, Kernel, Lanes};
use super::precise::normalize;
use crate::rows::CowRows;
use crate::simd::{Ints, Job, Simd, dispatch};
use crate::{Dtype, Matrix, Result, Rows};

pub struct Batch<'a> {
    pub kernel: Kernel,
    /// The queries as they were given.
    pub rows: Rows<'a>,
    /// Whether the words hold half of each byte. That spares the splitting of words, if all bytes are even.
    pub is_halved: bool,
    words: Vec<u64>,
    stride: usize,
    /// The part of each query's scores that depends on no row.
    offsets: Vec<i32>,
}

impl<'a> Batch<'a> {
    pub fn new(kernel: Kernel, rows: Rows<'a>) -> Result<Self> {
        let stride = kernel.words(rows.width) * kernel.word_bytes();
        let mut words = vec![0; (rows.len * stride).div_ceil(8)];
        let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..rows.len * stride];
        bytes.copy_from_slice(as_words(kernel, rows)?.rows().bytes());
        if kernel.metric.is_product() {
            match kernel.lanes {
                Lanes::U8 => {}
                Lanes::F32 => bytemuck::cast_slice_mut(bytes).iter_mut().for_each(|x: &mut f32| *x = -*x),
                Lanes::F64 => bytemuck::cast_slice_mut(bytes).iter_mut().for_each(|x: &mut f64| *x = -*x),
            }
        }
        let mut batch = Self { kernel, rows, is_halved: false, words, stride, offsets: Vec::new() };
        if kernel.has_bias() {
            dispatch(&mut batch);
        }
        Ok(batch)
    }

    #[inline(always)]
    pub fn words(&self, query: u32) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[query as usize * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn offset(&self, query: u32) -> i32 {
        self.offsets[query as usize]
    }
}

/// Works out the offsets of byte queries, and makes their bytes signed where they will be multiplied.
impl Job for &mut Batch<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self) {
        let Batch { kernel, rows, is_halved, words, stride, offsets } = self;
        let bytes: &mut [u8] = &mut bytemuck::cast_slice_mut(words)[..rows.len * *stride];
        offsets.reserve(rows.len);
        if kernel.bias() == Some(Bias::Popcount) {
            let ones = |query: &[u8]| query.iter().map(|byte| byte.count_ones() as i32).sum::<i32>();
            return offsets.extend(bytes.chunks_exact(*stride).map(ones));
        }
        for query in bytes.chunks_exact(*stride) {
            let (mut sum, mut squares) = (0, 0);
            for &byte in query {
                (sum, squares) = (sum + i32::from(byte) - 128, squares + i32::from(byte) * i32::from(byte));
            }
            // Signed rows are stored 128 higher, which adds to a product with all but the padding.
            let lift = if kernel.signed { 256 * (sum + 128 * (*stride - rows.width) as i32) } else { 0 };
            offsets
                .push(if kernel.metric.is_squared() { squares } else { lift } - 2 * S::Ints::DOT_SHIFT * sum);
        }
        bytes.iter_mut().for_each(|byte| *byte ^= 128);
        *is_halved = S::Ints::SPLITS_WORDS && bytes.iter().fold(0, |all, byte| all | byte) & 1 == 0;
        if *is_halved {
            bytes.iter_mut().for_each(|byte| *byte = (*byte as i8 >> 1) as u8);
        } else if S::Ints::SPLITS_WORDS {
            let split =
                |word: &[u8; 4]| bytemuck::cast::<_, u64>([0, 2, 1, 3].map(|nth| i16::from(word[nth] as i8)));
            (*words, *stride) = (bytes.as_chunks().0.iter().map(split).collect(), 2 * *stride);
        }
    }
}

/// The rows in whole words of the kernel's type; where the metric asks for it, scaled to unit length.
pub fn as_words(kernel: Kernel, rows: Rows<'_>) -> Result<CowRows<'_>> {
    if kernel.metric.normalizes_rows() {
        let mut unit = Matrix::zeroed(kernel.dtype(), rows.len, rows.width)?;
        match kernel.lanes {
            Lanes::F32 => normalize::<f32>(kernel.metric, rows, unit.values_mut()?),
            Lanes::U8 | Lanes::F64 => normalize::<f64>(kernel.metric, rows, unit.values_mut()?),
        }
        return Ok(CowRows::Owned(unit));
    }
    let mut cast = rows.cast(kernel.dtype())?;
    if kernel.signed {
        cast = CowRows::Owned(cast.into_matrix()?.with_sign_flipped()?);
    }
    if kernel.lanes != Lanes::U8 || rows.width.is_multiple_of(4) {
        return Ok(cast);
    }
    let stride = rows.width.next_multiple_of(4);
    let mut padded = Matrix::zeroed(Dtype::U8, rows.len, stride)?;
    let (source, target) = (cast.rows().bytes(), padded.values_mut::<u8>()?);
    let whole = rows.width / 4 * 4;
    for (target, row) in target.chunks_exact_mut(stride).zip(source.chunks_exact(rows.width)) {
        let last = row[whole..].iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
        if whole > 0 {
            target[..whole].copy_from_slice(&row[..whole]);
        }
        target[whole..whole + 4].copy_from_slice(&last.to_le_bytes());
    }
    Ok(CowRows::Owned(padded))
}
