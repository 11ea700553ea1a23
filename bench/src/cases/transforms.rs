//! A hash, a Fourier transform, attention, a cipher, filters and a state-space layer, each with its
//! input and its reference.

use std::array::from_fn;
use std::f64::consts::TAU;

use tripod::bytemuck::{cast, cast_slice};
use tripod::ndarray::{Array1, ArrayView1};

use crate::Bench;
use crate::data::{MEBI, Timing, check, check_close, poison, random_floats, random_words, uniform};

tripod::kernels! {
    mod sha256 = "sha256.wgsl";
    mod fft = "fft.wgsl";
    mod attention = "attention.wgsl";
    mod aes_ctr = "aes_ctr.wgsl";
    mod biquads = "biquads.wgsl";
    mod selective_scan = "selective_scan.wgsl";
}

pub(crate) fn sha256(bench: &Bench) -> Timing {
    const N: usize = 65_536;
    const WORDS: usize = sha256::WORDS as usize;
    let messages: Vec<u32> = random_words(N * WORDS, 22).collect();
    let hash = Sha256::new();
    let expected: Vec<u32> = messages
        .chunks(WORDS)
        .flat_map(|it| hash.digest(it))
        .collect();
    bench.measure(
        [&messages],
        &vec![0; 8 * N],
        [N / 64, 1],
        |messages, digests| sha256::sha256(&messages[0], digests, N as u32),
        |kernel, got| check(kernel, got, &expected, |a, b| a == b, 0),
    )
}

/// The constants of SHA-256, derived from the roots of the primes as its standard defines them.
struct Sha256 {
    initial: [u32; 8],
    round_constants: [u32; 64],
}

impl Sha256 {
    fn new() -> Self {
        let is_prime = |it: &u32| (2..*it).all(|divisor| !it.is_multiple_of(divisor));
        let primes: Vec<f64> = (2..=311).filter(is_prime).map(f64::from).collect();
        let fraction = |root: f64| (root.fract() * 2f64.powi(32)) as u32;
        Self {
            initial: from_fn(|at| fraction(primes[at].sqrt())),
            round_constants: from_fn(|at| fraction(primes[at].cbrt())),
        }
    }

    /// The message and the digest are bytes in little-endian words.
    fn digest(&self, message: &[u32]) -> [u32; 8] {
        let mut words: Vec<u32> = message.iter().map(|it| it.swap_bytes()).collect();
        words.push(1 << 31);
        words.resize((words.len() + 2).next_multiple_of(16) - 1, 0);
        words.push(32 * message.len() as u32);
        let compress = |state, block| self.compress(state, block);
        let state = words.chunks(16).fold(self.initial, compress);
        state.map(u32::swap_bytes)
    }

    fn compress(&self, state: [u32; 8], block: &[u32]) -> [u32; 8] {
        let mix = |x: u32, p, q, last: u32| x.rotate_right(p) ^ x.rotate_right(q) ^ last;
        let sum = |a: u32, b, c, d| a.wrapping_add(b).wrapping_add(c).wrapping_add(d);
        let (mut w, mut next) = ([0; 64], state);
        for i in 0..64 {
            w[i] = block.get(i).copied().unwrap_or_else(|| {
                let (x, y) = (w[i - 15], w[i - 2]);
                let (s0, s1) = (mix(x, 7, 18, x >> 3), mix(y, 17, 19, y >> 10));
                sum(w[i - 16], s0, w[i - 7], s1)
            });
            let [a, b, c, d, e, f, g, h] = next;
            let (choice, majority) = (g ^ (e & (f ^ g)), (a & b) | (c & (a | b)));
            let keyed = w[i].wrapping_add(self.round_constants[i]);
            let t = sum(h, mix(e, 6, 11, e.rotate_right(25)), choice, keyed);
            let first = sum(t, mix(a, 2, 13, a.rotate_right(22)), majority, 0);
            next = [first, a, b, c, d.wrapping_add(t), e, f, g];
        }
        from_fn(|at| state[at].wrapping_add(next[at]))
    }
}

pub(crate) fn fft(bench: &Bench) -> Timing {
    const ROWS: usize = 1024;
    const SIZE: usize = fft::SIZE as usize;
    let signal = uniform(2 * ROWS * SIZE, 23, -0.5..0.5);
    let signal: &[[f32; 2]] = cast_slice(&signal);
    let roots: [_; SIZE] = from_fn(|at| (-TAU * at as f64 / SIZE as f64).sin_cos());
    let roots = roots.map(|(sin, cos)| [cos as f32, sin as f32]);
    let mut expected = vec![[0.0; 2]; ROWS * SIZE];
    for (row, spectrum) in signal.chunks(SIZE).zip(expected.chunks_mut(SIZE)) {
        recursive_fft(row, 1, &roots, spectrum);
    }
    bench.measure(
        [signal],
        &vec![[f32::NAN; 2]; ROWS * SIZE],
        [ROWS, 1],
        |signal, spectrum| fft::fft(&signal[0], spectrum, ROWS as u32),
        // Results are about 10 in size, and WGSL lets each stage's `sin` and `cos` be off by 2^-11.
        |kernel, got| check_close(kernel, cast_slice(got), cast_slice(&expected), 0.05),
    )
}

/// Transforms every `step`th number of `signal`.
fn recursive_fft(signal: &[[f32; 2]], step: usize, roots: &[[f32; 2]], spectrum: &mut [[f32; 2]]) {
    if let [only] = spectrum {
        *only = signal[0];
        return;
    }
    let (even, odd) = spectrum.split_at_mut(spectrum.len() / 2);
    recursive_fft(signal, 2 * step, roots, even);
    recursive_fft(&signal[step..], 2 * step, roots, odd);
    for k in 0..even.len() {
        let ([re, im], [x, y], [cos, sin]) = (even[k], odd[k], roots[k * step]);
        let (x, y) = (x * cos - y * sin, x * sin + y * cos);
        (even[k], odd[k]) = ([re + x, im + y], [re - x, im - y]);
    }
}

pub(crate) fn attention(bench: &Bench) -> Timing {
    // Two sequences in a model of 32 heads.
    const HEADS: usize = 64;
    const TOKENS: usize = 1000;
    const SIZE: usize = attention::HEAD_SIZE as usize;
    const CACHE: usize = attention::CONTEXT as usize * SIZE;
    let queries = uniform(HEADS * SIZE, 24, -4.0..4.0);
    let [keys, values] = [25, 26].map(|seed| uniform(HEADS * CACHE, seed, -1.0..1.0));
    let attend = |head: usize| {
        let query = ArrayView1::from(&queries[head * SIZE..][..SIZE]);
        let row = |token: usize| head * CACHE + token * SIZE..head * CACHE + (token + 1) * SIZE;
        let (mut sum, mut total) = (Array1::zeros(SIZE), 0.0);
        for token in 0..TOKENS {
            let score = query.dot(&ArrayView1::from(&keys[row(token)]));
            let weight = (score / (SIZE as f32).sqrt()).exp();
            sum.scaled_add(weight, &ArrayView1::from(&values[row(token)]));
            total += weight;
        }
        sum / total
    };
    let expected: Vec<f32> = (0..HEADS).flat_map(attend).collect();
    let stream = &bench.stream;
    let vectors = |numbers| stream.upload::<[f32; 4]>(cast_slice::<f32, _>(numbers));
    bench.measure_on(
        &(vectors(&queries)?, vectors(&keys)?, stream.upload(&values)?),
        &poison(HEADS * SIZE),
        [HEADS, 1],
        |(queries, keys, values), out| {
            attention::attention(queries, keys, values, out, TOKENS as u32)
        },
        // A result is a mean of values up to 1 in size, which can cancel to nothing.
        |kernel, got| check_close(kernel, got, &expected, 1e-5),
    )
}

pub(crate) fn aes_ctr(bench: &Bench) -> Timing {
    const N: usize = MEBI / 4;
    let key: Vec<u32> = random_words(4, 29).collect();
    let aes = Aes::new(cast_slice(&key));
    let plaintext: Vec<u32> = random_words(4 * N, 30).collect();
    let plaintext: &[[u32; 4]] = cast_slice(&plaintext);
    let encrypt = |(counter, block): (u128, &[u32; 4])| {
        let nonce: u128 = 0x0001_0203_0405_0607_0809_0a0b << 32;
        let mask: u128 = cast(aes.encrypt((nonce + counter).to_be_bytes()));
        cast(mask ^ cast::<_, u128>(*block))
    };
    let expected: Vec<[u32; 4]> = (0..).zip(plaintext).map(encrypt).collect();
    let (stream, round_keys) = (&bench.stream, aes.round_keys.map(cast::<_, [u32; 4]>));
    let sbox = stream.upload(&aes.sbox.map(u32::from))?;
    bench.measure_on(
        &(sbox, stream.upload(&round_keys)?, stream.upload(plaintext)?),
        &vec![[0; 4]; N],
        [N / 256, 1],
        |(sbox, keys, plaintext), out| aes_ctr::aes_ctr(sbox, keys, plaintext, out, N as u32),
        |kernel, got| check(kernel, got, &expected, |a, b| a == b, 0),
    )
}

/// AES-128 a byte at a time, as its standard defines it.
struct Aes {
    sbox: [u8; 256],
    round_keys: [[u8; 16]; 11],
}

/// Twice `x`, in AES's finite field.
fn double(x: u8) -> u8 {
    (x << 1) ^ ((x >> 7) * 0x1b)
}

impl Aes {
    fn new(key: &[u8]) -> Self {
        // The powers of 3 are all of the field but zero, so they give the inverses.
        let powers = std::iter::successors(Some(1), |&it| Some(it ^ double(it)));
        let powers: Vec<u8> = powers.take(256).collect();
        let mut sbox = [0x63; 256];
        for (&x, inverse) in powers.iter().zip(powers.iter().rev()) {
            sbox[x as usize] = (0..5).fold(0x63, |sum, by| sum ^ inverse.rotate_left(by));
        }
        let (mut bytes, mut constant) = (key.to_vec(), 1);
        for at in 16..176 {
            let mut byte = match at % 16 {
                0..4 => sbox[bytes[at / 4 * 4 - 4 + (at + 1) % 4] as usize],
                _ => bytes[at - 4],
            };
            if at % 16 == 0 {
                (byte, constant) = (byte ^ constant, double(constant));
            }
            bytes.push(byte ^ bytes[at - 16]);
        }
        let round_keys = from_fn(|round| from_fn(|at| bytes[16 * round + at]));
        Self { sbox, round_keys }
    }

    fn encrypt(&self, block: [u8; 16]) -> [u8; 16] {
        let mut state: [u8; 16] = from_fn(|at| block[at] ^ self.round_keys[0][at]);
        for round in 1..=10 {
            let before = state;
            for at in [0, 4, 8, 12] {
                let shifted = |row: usize| self.sbox[before[(at + 5 * row) % 16] as usize];
                let column = [shifted(0), shifted(1), shifted(2), shifted(3)];
                let all = column[0] ^ column[1] ^ column[2] ^ column[3];
                for row in 0..4 {
                    let mixed = all ^ double(column[row] ^ column[(row + 1) % 4]);
                    let mixed = if round < 10 { mixed } else { 0 };
                    state[at + row] = column[row] ^ mixed ^ self.round_keys[round][at + row];
                }
            }
        }
        state
    }
}

pub(crate) fn biquads(bench: &Bench) -> Timing {
    const CHANNELS: usize = 4000;
    const SECTIONS: usize = biquads::SECTIONS as usize;
    const SAMPLES: usize = biquads::FRAMES as usize * CHANNELS;
    // Peaks and dips: a pair of zeros and a pair of poles at one frequency.
    let cosines = uniform(SECTIONS * CHANNELS, 34, -0.9..0.9);
    let [zeros, poles] = [35, 36].map(|seed| uniform(cosines.len(), seed, 0.7..0.9));
    let section = |at: usize| {
        let [[b1, b2], [a1, a2]] = [zeros[at], poles[at]].map(|r| [-2.0 * r * cosines[at], r * r]);
        biquads::Biquad::new(1.0, b1, b2, a1, a2)
    };
    let filters: Vec<_> = (0..cosines.len()).map(section).collect();
    let input = uniform(SAMPLES, 37, -1.0..1.0);

    // Direct form I, which keeps the last two inputs and outputs.
    let (mut expected, mut histories) = (input.clone(), vec![[0.0; 4]; filters.len()]);
    for frame in expected.chunks_mut(CHANNELS) {
        for (at, (it, history)) in filters.iter().zip(&mut histories).enumerate() {
            let (x, [x1, x2, y1, y2]) = (frame[at / SECTIONS], *history);
            let y = it.b0 * x + it.b1 * x1 + it.b2 * x2 - it.a1 * y1 - it.a2 * y2;
            (frame[at / SECTIONS], *history) = (y, [x, x1, y, y1]);
        }
    }
    let stream = &bench.stream;
    bench.measure_on(
        &(stream.upload(&filters)?, stream.upload(&input)?),
        &poison(SAMPLES),
        [CHANNELS.div_ceil(64), 1],
        |(filters, input), output| biquads::biquads(filters, input, output, CHANNELS as u32),
        // A signal of about 1 passes through zero, and its rounding errors are fed back.
        |kernel, got| check_close(kernel, got, &expected, 1e-4),
    )
}

pub(crate) fn selective_scan(bench: &Bench) -> Timing {
    use selective_scan::{Channel, Token};
    const SEQUENCES: usize = 2;
    const N: usize = 192;
    const CHANNELS: usize = selective_scan::CHANNELS as usize;
    const STATES: usize = selective_scan::STATES as usize;
    const VALUES: usize = SEQUENCES * N * CHANNELS;
    let a = uniform(STATES * CHANNELS, 53, -16.0..-0.5);
    let (skips, biases) = (
        random_floats(CHANNELS, 54),
        uniform(CHANNELS, 55, -4.0..-2.0),
    );
    let channel = |at: usize| Channel::new(cast_slice(&a)[at], skips[at], biases[at]);
    let channels: Vec<Channel> = (0..CHANNELS).map(channel).collect();
    let tokens = uniform(2 * STATES * SEQUENCES * N, 56, -1.0..1.0);
    let tokens: &[Token] = cast_slice(&tokens);
    let [x, deltas, gates] = [57, 58, 59].map(|seed| uniform(VALUES, seed, -2.0..2.0));

    // A token at a time through all the channels, as in decoding.
    let (mut states, mut expected) = (vec![[0.0; STATES]; CHANNELS], Vec::new());
    for (t, token) in tokens.iter().enumerate() {
        if t % N == 0 {
            states.fill([0.0; STATES]);
        }
        for (channel, state) in channels.iter().zip(&mut states) {
            let at = expected.len();
            let delta = f64::from(deltas[at] + channel.bias).exp().ln_1p();
            let mut sum = f64::from(channel.skip * x[at]);
            for (i, state) in state.iter_mut().enumerate() {
                *state *= (delta * f64::from(channel.a[i])).exp();
                *state += delta * f64::from(token.b[i] * x[at]);
                sum += *state * f64::from(token.c[i]);
            }
            expected.push(sum as f32 * gates[at] * (0.5 + 0.5 * (0.5 * gates[at]).tanh()));
        }
    }
    let stream = &bench.stream;
    let values = [
        stream.upload(&x)?,
        stream.upload(&deltas)?,
        stream.upload(&gates)?,
    ];
    bench.measure_on(
        &(stream.upload(&channels)?, stream.upload(tokens)?, values),
        &poison(VALUES),
        [CHANNELS / 64, SEQUENCES],
        |(channels, tokens, [x, deltas, gates]), y| {
            selective_scan::selective_scan(channels, tokens, x, deltas, gates, y, N as u32)
        },
        // An output is a sum of terms near 1, of either sign.
        |kernel, got| check_close(kernel, got, &expected, 2e-5),
    )
}
