//! `mma.sync`: which lane holds which element, and how a tensor core rounds.
//!
//! PTX leaves the rounding open. The hardware takes a block of exact products together with the
//! running sum, aligns them to the greatest exponent, drops the bits that no longer fit, and adds
//! what is left. It then truncates the sum to `f32`, or rounds it to the nearest `f16`.

use half::f16;

use super::rounding::{Format, power_of_two};
use crate::machine::lanes::{Register, Row};
use crate::machine::types::Type;

const ROWS: usize = 16;
const COLUMNS: usize = 8;
const MAX_DEPTH: usize = 16;

/// The bits of an `f32` that TF32 has.
pub const TF32_MASK: u32 = !0x1fff;

/// The type of a matrix's elements.
#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    F16,
    Bf16,
    Tf32,
    F32,
}

impl Element {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "tf32" => Self::Tf32,
            "f32" => Self::F32,
            _ => return None,
        })
    }

    pub fn per_register(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::Tf32 | Self::F32 => 1,
        }
    }

    /// The element at `index` in a register, counted from the low bits.
    fn decode(self, register: u64, index: usize) -> f32 {
        let bits = register as u32 >> (16 * index);
        match self {
            Self::F16 => f16::from_bits(bits as u16).to_f32(),
            Self::Bf16 => f32::from_bits(bits << 16),
            Self::Tf32 => f32::from_bits(bits & TF32_MASK),
            Self::F32 => f32::from_bits(bits),
        }
    }

    fn min_exponent(self) -> i16 {
        if self == Self::F16 { -14 } else { -126 }
    }

    /// The exponent as it is stored, so a subnormal has that of the smallest normal number.
    fn exponent(self, value: f32, of_zero: i16) -> i16 {
        let exponent = i16::from((value.to_bits() >> 23) as u8) - 127;
        if value == 0.0 {
            of_zero
        } else {
            exponent.max(self.min_exponent())
        }
    }
}

/// One `mma.sync` of the shape m16n8, which computes `d = a * b + c`.
pub struct Mma {
    /// The GPU's architecture, which decides the rounding.
    pub sm: u32,
    /// Fault injection: the last element of the result is too large by one.
    pub faulty: bool,
    pub input: Element,
    pub accumulator: Element,
    pub d: Vec<Register>,
    pub a: Vec<Register>,
    pub b: Vec<Register>,
    pub c: Vec<Register>,
}

/// Elements of a row, each with its exponent.
#[derive(Clone, Copy)]
struct Factors<const N: usize> {
    values: [f64; N],
    exponents: [i16; N],
}

impl<const N: usize> Factors<N> {
    const EMPTY: Self = Self {
        values: [0.0; N],
        exponents: [0; N],
    };

    fn set(&mut self, column: usize, element: Element, value: f32) {
        self.values[column] = value.into();
        // So low that a product with zero never has the greatest exponent.
        self.exponents[column] = element.exponent(value, -1000);
    }
}

impl Mma {
    /// Each four lanes share a row of `a`, a column of `b`, and a row of `c` and `d`, and hold
    /// neighbouring elements of it. Of `a`, `c` and `d` they also hold the row eight further down.
    pub fn run(&self, registers: &mut [Row]) {
        let (input, packed) = (self.input, self.input.per_register());
        let mut a = [Factors::<MAX_DEPTH>::EMPTY; ROWS];
        let mut b = [Factors::<COLUMNS>::EMPTY; MAX_DEPTH];
        for (part, &register) in self.a.iter().enumerate() {
            for (lane, &bits) in registers[register].iter().enumerate() {
                let (row, first) = (part % 2 * 8 + lane / 4, (part / 2 * 4 + lane % 4) * packed);
                for index in 0..packed {
                    a[row].set(first + index, input, input.decode(bits, index));
                }
            }
        }
        for (part, &register) in self.b.iter().enumerate() {
            for (lane, &bits) in registers[register].iter().enumerate() {
                let first = (part * 4 + lane % 4) * packed;
                for index in 0..packed {
                    b[first + index].set(lane / 4, input, input.decode(bits, index));
                }
            }
        }
        let mut sums = self.read_accumulator(registers);
        let depth = self.b.len() * 4 * packed;
        let block = if self.sm < 90 { 4 * packed } else { depth };
        for (a, sums) in a.iter().zip(&mut sums) {
            for start in (0..depth).step_by(block) {
                self.add_block(sums, a, start, &b[start..][..block]);
            }
        }
        if self.faulty {
            sums[ROWS - 1][COLUMNS - 1] += 1.0;
        }
        self.write_accumulator(registers, &sums);
    }

    /// Adds to a row of sums the products of `b` and the elements of `a` from `start` on.
    fn add_block(
        &self,
        sums: &mut [f32; COLUMNS],
        a: &Factors<MAX_DEPTH>,
        start: usize,
        b: &[Factors<COLUMNS>],
    ) {
        let fraction_bits = if self.sm < 90 { 24 } else { 25 };
        let of_zero = self.accumulator.min_exponent() + 18 - fraction_bits;
        let mut greatest = sums.map(|sum| self.accumulator.exponent(sum, of_zero));
        for (a, b) in a.exponents[start..].iter().zip(b) {
            for (greatest, b) in greatest.iter_mut().zip(b.exponents) {
                *greatest = (a + b).max(*greatest);
            }
        }
        // Terms are counted in units of the last bit that is kept, so their sum is exact.
        let scales = greatest.map(|exponent| power_of_two((fraction_bits - exponent).into()));
        let mut totals: [f64; COLUMNS] =
            std::array::from_fn(|column| truncate(f64::from(sums[column]) * scales[column]));
        for (a, b) in a.values[start..].iter().zip(b) {
            for column in 0..COLUMNS {
                totals[column] += truncate(a * b.values[column] * scales[column]);
            }
        }
        let totals = std::array::from_fn(|column| totals[column] / scales[column]);
        // Adding zero clears the sign of a zero.
        *sums = match self.accumulator {
            Element::F16 => totals.map(|total| HALF.decode(HALF.encode(total)) as f32 + 0.0),
            _ => totals.map(|total| truncate_to_single(total) + 0.0),
        };
    }

    fn read_accumulator(&self, registers: &[Row]) -> [[f32; COLUMNS]; ROWS] {
        let packed = self.accumulator.per_register();
        let mut sums = [[0.0; COLUMNS]; ROWS];
        for element in 0..4 {
            let (register, index) = (self.c[element / packed], element % packed);
            for (lane, &bits) in registers[register].iter().enumerate() {
                let (row, column) = accumulator_position(lane, element);
                sums[row][column] = self.accumulator.decode(bits, index);
            }
        }
        sums
    }

    fn write_accumulator(&self, registers: &mut [Row], sums: &[[f32; COLUMNS]; ROWS]) {
        for (part, &register) in self.d.iter().enumerate() {
            for (lane, bits) in registers[register].iter_mut().enumerate() {
                let sum = |element| {
                    let (row, column) = accumulator_position(lane, element);
                    f64::from(sums[row][column])
                };
                *bits = match self.accumulator {
                    Element::F16 => {
                        HALF.encode(sum(2 * part)) | (HALF.encode(sum(2 * part + 1)) << 16)
                    }
                    _ => Format::SINGLE.encode(sum(part)),
                };
            }
        }
    }
}

const HALF: Format = Format::plain(Type::F16);

/// The row and column of one of a lane's four elements of `c` or `d`.
fn accumulator_position(lane: usize, element: usize) -> (usize, usize) {
    (element / 2 * 8 + lane / 4, lane % 4 * 2 + element % 2)
}

/// `f64::trunc` for a term, which is below 2^27 and has at most 24 significant bits. The baseline
/// x86-64 has no instruction for that, so this moves it nearly half a unit toward zero and rounds.
#[inline(always)]
fn truncate(term: f64) -> f64 {
    const NEARLY_HALF: f64 = 0.5 - 1.0 / (1 << 25) as f64;
    const NO_FRACTION: f64 = (3_u64 << 51) as f64;
    (term - NEARLY_HALF.copysign(term) + NO_FRACTION) - NO_FRACTION
}

/// Rounds toward zero, but overflows to infinity.
#[inline(always)]
fn truncate_to_single(value: f64) -> f32 {
    let nearest = value as f32;
    let overshot = (f64::from(nearest).abs() > value.abs()) & (value.abs() < power_of_two(128));
    f32::from_bits(nearest.to_bits() - u32::from(overshot))
}
