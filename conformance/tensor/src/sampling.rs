//! What has no counterpart to compare with in `multinomial` and `grid_sample`.

use tripod_tensor::{GridSampleOptions, PaddingMode, Rng};

use crate::check::{Check, cases, equal, fails, wrong};
use crate::compare::upload;
use crate::target::Target;

cases!(
    multinomial_follows_the_weights,
    multinomial_refuses_bad_weights,
    grid_sample_at_points_that_are_not_finite,
    grid_sample_repeats_bit_for_bit,
);

const WEIGHTS: [f32; 6] = [0.0, 4.0, 1.0, 0.0, 3.0, 0.0];
const DRAWS: usize = 600;

/// Checks that each category's count is within four standard deviations.
#[track_caller]
fn has_shares(drawn: &[u32], shares: [f32; 6]) -> Check {
    equal(drawn.len(), DRAWS)?;
    for (category, share) in (0..).zip(shares) {
        let count = drawn.iter().filter(|&&it| it == category).count() as f32;
        let mean = DRAWS as f32 * share;
        if (count - mean).abs() > 4.0 * (mean * (1.0 - share)).sqrt() {
            return wrong(format!(
                "{category} was drawn {count} times, not about {mean}"
            ));
        }
    }
    Ok(())
}

fn multinomial_follows_the_weights(on: &Target) -> Check {
    let (shares, rng) = (WEIGHTS.map(|it| it / 8.0), &mut Rng::new(1));
    // The first row's sum would overflow.
    let large = on.finite(f32::MAX) / 4.0;
    let rows = on.tensor([
        WEIGHTS.map(|it| it * large),
        [0.0, 0.0, 0.0, 0.0, 0.0, 1e-3],
    ])?;
    let drawn = rows.multinomial(DRAWS, true, rng)?.to_vec()?;
    has_shares(&drawn[..DRAWS], shares)?;
    has_shares(&drawn[DRAWS..], [0.0, 0.0, 0.0, 0.0, 0.0, 1.0])?;

    let drawn = on
        .tensor(WEIGHTS)?
        .expand([DRAWS, 6])?
        .multinomial(3, false, rng)?;
    has_shares(&drawn.select(1, 0)?.to_vec()?, shares)?;
    // A category comes second if another came first, and it wins among the rest.
    let after_any: f32 = shares.iter().map(|it| it / (1.0 - it)).sum();
    has_shares(
        &drawn.select(1, 1)?.to_vec()?,
        shares.map(|it| it * (after_any - it / (1.0 - it))),
    )?;
    drawn.to_vec::<u32>()?.chunks_mut(3).try_for_each(|row| {
        row.sort_unstable();
        equal(&*row, &[1, 2, 4])
    })
}

fn multinomial_refuses_bad_weights(on: &Target) -> Check {
    let draw = |weight: f32, count, replacement| {
        on.tensor([[1.0, 1.0], [weight, 0.0]])?
            .multinomial(count, replacement, &mut Rng::new(0))
    };
    for weight in [-1.0, f32::INFINITY, f32::NAN] {
        fails(draw(weight, 1, true), "negative, infinite or NaN")?;
    }
    fails(draw(0.0, 2, true), "no weight above zero")?;
    fails(draw(1.0, 2, false), "fewer than 2 weights above zero")?;
    fails(
        on.ones([0])?.multinomial(1, true, &mut Rng::new(0)),
        "no weight above zero",
    )?;
    equal(draw(1.0, 0, false)?.shape(), &[2, 0])
}

fn grid_sample_at_points_that_are_not_finite(on: &Target) -> Check {
    let image = on.tensor([[[[1.0, 2.0], [3.0, 4.0]]]])?;
    let grid = on.tensor([[[[f32::NAN, 1.0], [f32::INFINITY, f32::NEG_INFINITY]]]])?;
    let aligned = GridSampleOptions::default().align_corners(true);
    on.holds(&image.grid_sample(&grid, aligned)?, &[3.0, 0.0])?;
    on.holds(
        &image.grid_sample(&grid, aligned.padding_mode(PaddingMode::Border))?,
        &[3.0, 2.0],
    )
}

fn grid_sample_repeats_bit_for_bit(on: &Target) -> Check {
    // Hundreds of points add to each pixel's gradient.
    let image = upload(on, &on.noise(&[1, 2, 2, 2], 1))?.requires_grad()?;
    let grid = upload(on, &on.noise(&[1, 19, 23, 2], 2))?.requires_grad()?;
    let run = || -> Check<_> {
        let samples = image.grid_sample(&grid, GridSampleOptions::default())?;
        let gradients = samples.backward_with(&samples)?;
        Ok([
            on.read(gradients.of(&image)?)?,
            on.read(gradients.of(&grid)?)?,
        ])
    };
    equal(run()?, run()?)
}
