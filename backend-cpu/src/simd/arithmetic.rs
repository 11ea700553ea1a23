//! One function for each operation of the IR, named as the IR names it.

/// Defines them for a module's `Ints`, `Signed`, `Floats`, `Mask` and `token`. `$with` is the
/// macro that enables its instruction set.
macro_rules! arithmetic {
    ($with:ident) => {
        pub const LANES: usize = Ints::LEN;
        pub type Longs = [u64; LANES];
        pub type Doubles = [f64; LANES];

        arithmetic! { @define $with
            splat_int(a: u32) -> Ints = Ints::splat(token(), a);
            splat_float(a: f32) -> Floats = Floats::splat(token(), a);
            splat_bool(a: bool) -> Mask = Mask::splat(token(), a);
            splat_long(a: u64) -> Longs = [a; LANES];
            splat_double(a: f64) -> Doubles = [a; LANES];
            lane() -> Ints = {
                // A borrowed literal would be a static of this crate, whose values the caller cannot fold.
                let lanes = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
                Ints::from_slice(token(), &lanes[..LANES])
            };
            linear(first: u32, step: u32) -> Ints = lane() * step + first;
            is_set(m: Mask, lane: usize) -> bool = m.select(splat_int(1), splat_int(0))[lane] != 0;
            int_lanes(f: impl Fn(usize) -> u32) -> Ints = Ints::load_array(token(), each_lane(f));
            float_lanes(f: impl Fn(usize) -> f32) -> Floats = Floats::load_array(token(), each_lane(f));
            bool_lanes(f: impl Fn(usize) -> bool) -> Mask = int_lanes(|lane| f(lane).into()).simd_eq(1);
            long_lanes(f: impl Fn(usize) -> u64) -> Longs = each_lane(f);
            double_lanes(f: impl Fn(usize) -> f64) -> Doubles = each_lane(f);
            last_active(m: Mask, a: Ints) -> u32 = a[(m.to_bitmask() | 1).ilog2() as usize % LANES];
            any(m: Mask) -> bool = m.any_true();
            each(a: Ints, f: impl Fn(u32) -> u32) -> Ints = {
                let mut lanes = a.to_array();
                for lane in &mut lanes {
                    *lane = f(*lane);
                }
                Ints::load_array(token(), lanes)
            };
            across(m: Mask, a: Ints, b: Ints, f: impl Fn(u32, [&[u32]; 2], &mut [u32])) -> Ints = {
                let mut lanes = [0; LANES];
                f(m.to_bitmask() as u32, [&a.to_array(), &b.to_array()], &mut lanes);
                Ints::load_array(token(), lanes)
            };

            not(a: Mask) -> Mask = !a;
            and_bool(a: Mask, b: Mask) -> Mask = a & b;
            or_bool(a: Mask, b: Mask) -> Mask = a | b;
            xor_bool(a: Mask, b: Mask) -> Mask = a ^ b;
            select_bool(m: Mask, a: Mask, b: Mask) -> Mask = m.select(a, b);
            select_int(m: Mask, a: Ints, b: Ints) -> Ints = m.select(a, b);
            select_float(m: Mask, a: Floats, b: Floats) -> Floats = m.select(a, b);

            add(a: Ints, b: Ints) -> Ints = a + b;
            sub(a: Ints, b: Ints) -> Ints = a - b;
            mul(a: Ints, b: Ints) -> Ints = a * b;
            div_u(a: Ints, b: Ints) -> Ints = {
                let (mut lanes, divisors) = (a.to_array(), b.to_array());
                for (lane, divisor) in lanes.iter_mut().zip(&divisors) {
                    *lane = $crate::simd::arithmetic::divide(*lane, *divisor);
                }
                Ints::load_array(token(), lanes)
            };
            div_u_by(a: Ints, b: u32) -> Ints = {
                let shift = (b | 1).ilog2();
                if b & b.wrapping_sub(1) == 0 {
                    return a >> shift;
                }
                // Granlund and Montgomery's multiplier, less its 33rd bit, which the sum puts back.
                let multiplier = (((2u64 << shift) - u64::from(b)) << 32) / u64::from(b) + 1;
                let high = each(a, |x| ((u64::from(x) * u64::from(multiplier as u32)) >> 32) as u32);
                (high + ((a - high) >> 1)) >> shift
            };
            with_sign_of(sign: Ints, size: Ints) -> Ints = {
                let sign = (sign.cast_signed() >> 31).cast_unsigned();
                (size ^ sign) - sign
            };
            div_s(a: Ints, b: Ints) -> Ints =
                with_sign_of(a ^ b, div_u(a.cast_signed().unsigned_abs(), b.cast_signed().unsigned_abs()));
            div_s_by(a: Ints, b: u32) -> Ints =
                with_sign_of(a ^ b, div_u_by(a.cast_signed().unsigned_abs(), (b as i32).unsigned_abs()));
            rem_u_by(a: Ints, b: u32) -> Ints = a - div_u_by(a, b) * b;
            rem_s_by(a: Ints, b: u32) -> Ints = a - div_s_by(a, b) * b;
            rem_u(a: Ints, b: Ints) -> Ints = a - div_u(a, b) * b;
            rem_s(a: Ints, b: Ints) -> Ints = a - div_s(a, b) * b;
            min_u(a: Ints, b: Ints) -> Ints = a.min(b);
            max_u(a: Ints, b: Ints) -> Ints = a.max(b);
            min_s(a: Ints, b: Ints) -> Ints = a.cast_signed().min(b.cast_signed()).cast_unsigned();
            max_s(a: Ints, b: Ints) -> Ints = a.cast_signed().max(b.cast_signed()).cast_unsigned();
            and_int(a: Ints, b: Ints) -> Ints = a & b;
            or_int(a: Ints, b: Ints) -> Ints = a | b;
            xor_int(a: Ints, b: Ints) -> Ints = a ^ b;
            shl(a: Ints, b: Ints) -> Ints = a << b;
            shr_u(a: Ints, b: Ints) -> Ints = a >> b;
            shr_s(a: Ints, b: Ints) -> Ints = (a.cast_signed() >> b.cast_signed()).cast_unsigned();
            count_ones(a: Ints) -> Ints = a.count_ones();
            leading_zeros(a: Ints) -> Ints = each(a, u32::leading_zeros);
            reverse_bits(a: Ints) -> Ints = a.reverse_bits();
            eq(a: Ints, b: Ints) -> Mask = a.simd_eq(b);
            ne(a: Ints, b: Ints) -> Mask = !a.simd_eq(b);
            lt_u(a: Ints, b: Ints) -> Mask = a.simd_lt(b);
            le_u(a: Ints, b: Ints) -> Mask = a.simd_le(b);
            lt_s(a: Ints, b: Ints) -> Mask = a.cast_signed().simd_lt(b.cast_signed());
            le_s(a: Ints, b: Ints) -> Mask = a.cast_signed().simd_le(b.cast_signed());

            fadd(a: Floats, b: Floats) -> Floats = a + b;
            fsub(a: Floats, b: Floats) -> Floats = a - b;
            fmul(a: Floats, b: Floats) -> Floats = a * b;
            fdiv(a: Floats, b: Floats) -> Floats = a / b;
            fma(a: Floats, b: Floats, c: Floats) -> Floats = a.mul_add(b, c);
            fma_f32(a: f32, b: f32, c: f32) -> f32 = if FUSES { a.mul_add(b, c) } else { a * b + c };
            fma_f64(a: f64, b: f64, c: f64) -> f64 = if FUSES { a.mul_add(b, c) } else { a * b + c };
            fmin(a: Floats, b: Floats) -> Floats = a.min_precise(b);
            fmax(a: Floats, b: Floats) -> Floats = a.max_precise(b);
            fneg(a: Floats) -> Floats = -a;
            fabs(a: Floats) -> Floats = a.abs();
            floor(a: Floats) -> Floats = a.floor();
            ceil(a: Floats) -> Floats = a.ceil();
            trunc(a: Floats) -> Floats = a.trunc();
            round(a: Floats) -> Floats = a.round_ties_even();
            sqrt(a: Floats) -> Floats = a.sqrt();
            feq(a: Floats, b: Floats) -> Mask = a.simd_eq(b);
            fne(a: Floats, b: Floats) -> Mask = !a.simd_eq(b);
            flt(a: Floats, b: Floats) -> Mask = a.simd_lt(b);
            fle(a: Floats, b: Floats) -> Mask = a.simd_le(b);

            truncate(a: Ints) -> Ints = a & 0xffff;
            extend_s(a: Ints) -> Ints = ((a << 16).cast_signed() >> 16).cast_unsigned();
            signed_to_float(a: Ints) -> Floats = a.cast_signed().to_float();
            unsigned_to_float(a: Ints) -> Floats = a.to_float();
            float_to_signed(a: Floats) -> Ints = a.to_int::<Signed>().cast_unsigned();
            float_to_unsigned(a: Floats) -> Ints = a.to_int();
            to_bits(a: Floats) -> Ints = a.to_bits();
            from_bits(a: Ints) -> Floats = Floats::from_bits(a);
        }

        $with! {
            /// A transcendental function that the compiler did not expand.
            #[inline(never)]
            pub fn call(op: $crate::native::Unary, a: Floats) -> Floats {
                let (operands, mut results) = (to_bits(a).to_array(), [0; LANES]);
                op.specialise(
                    #[inline(always)]
                    |op| {
                        if op.is_transcendental() {
                            $crate::simd::math::transcendental(FUSES, op, &mut results, &operands);
                        }
                    },
                );
                from_bits(Ints::load_array(token(), results))
            }

            #[inline]
            fn each_lane<T: Copy + Default>(f: impl Fn(usize) -> T) -> [T; LANES] {
                let mut lanes = [T::default(); LANES];
                for (at, lane) in lanes.iter_mut().enumerate() {
                    *lane = f(at);
                }
                lanes
            }
        }
    };
    (@define $with:ident $($name:ident($($argument:ident: $ty:ty),*) -> $result:ty = $body:expr;)*) => {
        $with! {$(
            #[inline]
            pub fn $name($($argument: $ty),*) -> $result {
                $body
            }
        )*}
    };
}

/// `a / b` in a form that vectorises, since no instruction set here divides integers. An `f64`
/// quotient is close enough to round to the answer or to one more.
#[inline(always)]
pub(super) fn divide(a: u32, b: u32) -> u32 {
    const ROUNDER: f64 = (1u64 << 52) as f64;
    let quotient = f64::from(a) / f64::from(b);
    let rounded = quotient + ROUNDER;
    (rounded.to_bits() as u32).wrapping_sub(u32::from(rounded - ROUNDER > quotient))
}

#[cfg(test)]
mod tests {
    #[test]
    fn division_through_floats_is_exact() {
        let edges = (0..32).flat_map(|bit| {
            [
                u32::MAX >> bit,
                1 << bit,
                (1 << bit) + 1,
                0xdead_beef >> bit,
            ]
        });
        for a in edges.clone().chain([0]) {
            for b in edges.clone() {
                assert_eq!(super::divide(a, b), a / b, "{a} / {b}");
            }
        }
    }
}
