//! Arithmetic on numbers of many words, with its input and its reference.

use std::array::from_fn;

use tripod::bytemuck::cast_slice;

use crate::Bench;
use crate::data::{Timing, check, random_words};

tripod::kernels! {
    mod modexp = "modexp.wgsl";
}

const WORDS: usize = modexp::WORDS as usize;

/// The lowest word comes first.
type Number = [u32; WORDS];

pub(crate) fn modexp(bench: &Bench) -> Timing {
    const N: usize = 1024;
    // An odd modulus of 768 bits, and numbers below that.
    let words: Vec<u32> = random_words(WORDS, 47).collect();
    let mut modulus: Number = from_fn(|at| words[at]);
    modulus[0] |= 1;
    modulus[WORDS - 1] |= 1 << 31;
    let mut bases: Vec<u32> = random_words(N * WORDS, 48).collect();
    bases.chunks_mut(WORDS).for_each(|it| it[WORDS - 1] >>= 1);

    let limbs = |number: Number| from_fn(|at| (number[at / 2] >> (16 * (at % 2))) & 0xffff);
    let r_squared = remainder(from_fn(|at| u32::from(at == 2 * WORDS)), &modulus);
    let inverse = (0..1 << 16).find(|&it| modulus[0].wrapping_mul(it) as u16 == u16::MAX);
    let inverse = inverse.expect("an odd number has an inverse");
    let key = modexp::Key::new(limbs(modulus), limbs(r_squared), inverse, 65_537);

    // Long multiplication and division, where the kernel uses Montgomery's form.
    let times = |a: &Number, b: &Number| {
        let mut product = [0; 2 * WORDS + 1];
        for (at, &a) in a.iter().enumerate() {
            let mut carry = 0;
            for (word, &b) in product[at..].iter_mut().zip(b) {
                let sum = u64::from(a) * u64::from(b) + u64::from(*word) + carry;
                (*word, carry) = (sum as u32, sum >> 32);
            }
            product[at + WORDS] = carry as u32;
        }
        remainder(product, &modulus)
    };
    let power = |base: &Number| times(base, &(0..16).fold(*base, |it, _| times(&it, &it)));
    let expected: Vec<u32> = cast_slice(&bases).iter().flat_map(power).collect();
    let stream = &bench.stream;
    bench.measure_on(
        &(stream.upload(&[key])?, stream.upload(&bases)?),
        &vec![0; N * WORDS],
        [N / 64, 1],
        |(key, bases), powers| modexp::modexp(key, bases, powers, N as u32),
        |kernel, got| check(kernel, got, &expected, |a, b| a == b, 0),
    )
}

fn remainder(mut number: [u32; 2 * WORDS + 1], modulus: &Number) -> Number {
    for at in (0..=WORDS).rev() {
        let part = &mut number[at..=at + WORDS];
        while part[WORDS] != 0 || part[..WORDS].iter().rev().ge(modulus.iter().rev()) {
            // This guess at the quotient is never too high.
            let top = (u64::from(part[WORDS]) << 32) | u64::from(part[WORDS - 1]);
            let quotient = (top / (u64::from(modulus[WORDS - 1]) + 1)).max(1);
            let mut owed = 0;
            for (word, &it) in part.iter_mut().zip(modulus) {
                owed += quotient * u64::from(it);
                let (rest, borrow) = word.overflowing_sub(owed as u32);
                (*word, owed) = (rest, (owed >> 32) + u64::from(borrow));
            }
            part[WORDS] -= owed as u32;
        }
    }
    from_fn(|at| number[at])
}
