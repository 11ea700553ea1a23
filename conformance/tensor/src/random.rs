//! Random numbers are the same bit for bit on every device.

use tripod_tensor::nn::{Init, Store};
use tripod_tensor::{Device, Order, Rng, Tensor};

use crate::check::{Check, cases, equal, holds, wrong};
use crate::target::Target;

cases!(
    the_generator_is_threefry,
    uniform_and_whole_numbers,
    normal_numbers,
    initial_values,
    permutations,
    dropout,
);

/// What the device draws for each element of the next tensor, worked out on the host.
fn words(rng: &Rng, count: u64) -> impl Iterator<Item = [u32; 2]> + use<> {
    let key = rng.clone().bits();
    (0..count)
        .map(move |at| Rng::from_state([key, at]).bits())
        .map(|it| [it as u32, (it >> 32) as u32])
}

/// Random123's known answers for Threefry-2x32 with 20 rounds.
fn the_generator_is_threefry(_: &Device) -> Check {
    equal(Rng::from_state([0, 0]).bits(), 0x99ba_4efe_6b20_0159)?;
    equal(Rng::from_state([!0, !0]).bits(), 0xbb00_2be7_1cb9_96fc)?;
    let digits_of_pi = [0x0370_7344_1319_8a2e, 0x85a3_08d3_243f_6a88];
    equal(Rng::from_state(digits_of_pi).bits(), 0x483d_f7a0_c492_3a9c)
}

fn uniform_and_whole_numbers(device: &Device) -> Check {
    let mut rng = Rng::new(3);
    let expected: Vec<f32> = words(&rng, 301)
        .map(|[it, _]| (it >> 8) as f32 / 16_777_216.0)
        .collect();
    holds(&Tensor::rand(device, [7, 43], &mut rng)?, &expected)?;
    for range in [-3..4, i32::MIN..i32::MAX] {
        let bound = u128::from(range.end.abs_diff(range.start));
        let scaled =
            |[high, low]: [u32; 2]| ((u128::from(high) << 32 | u128::from(low)) * bound) >> 64;
        let expected: Vec<i32> = words(&rng, 301)
            .map(|it| range.start.wrapping_add(scaled(it) as i32))
            .collect();
        holds(&Tensor::randint(device, [301], range, &mut rng)?, &expected)?;
    }
    Ok(())
}

fn normal_numbers(device: &Device) -> Check {
    let mut rng = Rng::new(4);
    let drawn = words(&rng, 501);
    let found = Tensor::randn(device, [501], &mut rng)?.to_vec::<f32>()?;
    for ([a, b], &found) in drawn.zip(&found) {
        let fraction = |word: u32| f64::from(word) / 2f64.powi(32);
        let size = (-2.0 * fraction(a | 1).ln()).sqrt()
            * (fraction(b << 1) * std::f64::consts::FRAC_PI_2).cos();
        let expected = if b >> 31 == 1 { -size } else { size };
        if (f64::from(found) - expected).abs() > 2e-6 {
            return wrong(format!("Box and Muller give {expected}, found {found}"));
        }
    }
    // There is no outside reference for their last bits, so this pins what every device must give.
    let digest = found
        .iter()
        .fold(0u32, |digest, it| digest.wrapping_mul(31) ^ it.to_bits());
    equal(digest, 171_770_874)
}

fn initial_values(on: &Target) -> Check {
    let (store, mut rng) = (Store::new(on, 7), Rng::new(7));
    let uniform = Tensor::rand(on, [99], &mut rng)?.to_vec::<f32>()?;
    let expected = Vec::from_iter(uniform.iter().map(|it| (2.0 * it - 1.0) * 0.3));
    holds(&store.initial([99], Init::Uniform(0.3))?, &expected)?;
    let normal = Tensor::randn(on, [99], &mut rng)?.to_vec::<f32>()?;
    let expected = Vec::from_iter(normal.iter().map(|it| it * 0.7));
    holds(&store.initial([99], Init::Normal(0.7))?, &expected)?;
    // Weights that are converted before their first use are the same ones, rounded.
    let weight = |store: &Store| store.parameter("weight", [99], Init::Normal(0.7));
    let expected = weight(&Store::new(on, 0))?.tensor().to_vec::<f32>()?;
    on.holds(&on.layer(weight)?.tensor(), &expected)
}

fn permutations(device: &Device) -> Check {
    let order = Tensor::randperm(device, 200, &mut Rng::new(5))?;
    let identity = Tensor::arange(device, 0..200)?;
    holds(
        &order.sort(0, Order::Ascending)?.0,
        &identity.to_vec::<u32>()?,
    )?;
    equal(order.eq(&identity)?.sum(..)?.item::<u32>()? < 8, true)
}

fn dropout(on: &Target) -> Check {
    let mut rng = Rng::new(6);
    let kept: Vec<f32> = words(&rng, 99)
        .map(|[it, _]| if it >= 3 << 30 { 4.0 } else { 0.0 })
        .collect();
    let x = on.ones([9, 11])?.requires_grad()?;
    let y = x.t()?.dropout(0.75, &mut rng)?;
    on.holds(&y, &kept)?;
    on.holds(&y.sum(..)?.backward()?.of(&x)?.t()?, &kept)?;
    on.holds(&x.dropout(1.0, &mut rng)?, &[0.0; 99])?;
    on.holds(&x.dropout(0.0, &mut rng)?, &[1.0; 99])
}
