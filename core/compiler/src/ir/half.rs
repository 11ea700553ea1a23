//! Conversions between the bits of `f32` and of `f16`. They have no branches, so they vectorise.

/// The bits of an `f32`'s fraction that an `f16` lacks.
const DROPPED: u32 = 13;
/// The difference between the biases, in an `f32`'s exponent field.
const REBIAS: u32 = (127 - 15) << 23;
const MIN_NORMAL: f32 = 1.0 / 16_384.0;
const INFINITY: u32 = 0x7c00;

/// Rounds to nearest, with ties to even.
#[inline(always)]
pub(super) fn narrow(bits: u32) -> u32 {
    let x = f32::from_bits(bits).abs();
    let size = x.to_bits();
    // The last place of 0.5 is that of the subnormals, so adding 0.5 does the rounding.
    let subnormal = (x + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let nudge = (1 << (DROPPED - 1)) - 1 + ((size >> DROPPED) & 1);
    let normal = (size.wrapping_sub(REBIAS).wrapping_add(nudge) >> DROPPED).min(INFINITY);
    let number = if x < MIN_NORMAL { subnormal } else { normal };
    (if x.is_nan() { 0x7e00 } else { number }) | ((bits >> 16) & 0x8000)
}

/// Ignores the upper 16 bits.
#[inline(always)]
pub(super) fn widen(bits: u32) -> u32 {
    let size = bits & 0x7fff;
    let subnormal = (size as i32 as f32 * (MIN_NORMAL / 1024.0)).to_bits();
    let normal = (size << DROPPED) + if size >= INFINITY { 2 * REBIAS } else { REBIAS };
    (if size < 0x400 { subnormal } else { normal }) | ((bits & 0x8000) << 16)
}

#[cfg(test)]
mod tests {
    use half::f16;

    #[test]
    fn conversions_match_the_half_crate_at_every_rounding_boundary() {
        for bits in 0..=u16::MAX {
            let (wide, wanted) = (
                super::widen(u32::from(bits) | 0xabcd_0000),
                f16::from_bits(bits),
            );
            if wanted.is_nan() {
                assert!(f32::from_bits(wide).is_nan());
                assert!(f16::from_bits(super::narrow(wide) as u16).is_nan());
                continue;
            }
            assert_eq!(wide, wanted.to_f32().to_bits());
            let next = f16::from_bits(bits + 1).to_f32().clamp(-65_536.0, 65_536.0);
            let tie = wanted.to_f32().midpoint(next);
            for x in [wanted.to_f32(), tie.next_down(), tie, tie.next_up()] {
                let (got, wanted) = (super::narrow(x.to_bits()), f16::from_f32(x));
                assert!(x.is_nan() || got == wanted.to_bits().into(), "{x}");
            }
        }
    }
}
