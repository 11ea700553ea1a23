//! Optimisers, clipping, and whole training steps.

use tripod::ndarray::{Array2, Axis, arr0, arr1};
use tripod_tensor::loss::{Reduction, cross_entropy};
use tripod_tensor::optim::{Adam, Optimizer, Schedule, Sgd, clip_norm};
use tripod_tensor::{Gradients, Parameter, Result, Tensor};

use crate::check::{Check, cases, equal, fails, has_non_finite_arithmetic};
use crate::compare::{Array, TOLERANCE, upload, upload_strided};
use crate::target::Target;

cases!(
    each_rule_ends_where_pytorch_does,
    each_rule_on_odd_and_strided_parameters,
    a_step_changes_nothing_but_its_parameters,
    groups_have_their_own_rules_and_counts,
    clipping_takes_one_norm_of_all,
    impossible_settings_are_errors,
    twenty_training_steps,
);

/// An optimiser in `f64`, as its paper writes it.
#[derive(Clone, Copy, Debug)]
enum Formula {
    Sgd { momentum: f64, nesterov: bool },
    Adam { betas: [f64; 2], epsilon: f64 },
    AdamW,
}

const LR: f64 = 0.1;
const DECAY: f64 = 0.1;

/// Each formula, with PyTorch 2.16's result after five steps from [1.5, -0.25] on the sum of its
/// sines.
const FORMULAS: [(Formula, [f64; 2]); 5] = [
    (
        Formula::Sgd {
            momentum: 0.0,
            nesterov: false,
        },
        [1.36805445, -0.679246326],
    ),
    (
        Formula::Sgd {
            momentum: 0.9,
            nesterov: false,
        },
        [1.14438776, -1.33300918],
    ),
    (
        Formula::Sgd {
            momentum: 0.9,
            nesterov: true,
        },
        [0.97408177, -1.46819281],
    ),
    (
        Formula::Adam {
            betas: [0.5, 0.9],
            epsilon: 0.1,
        },
        [1.10354915, -0.690078746],
    ),
    (Formula::AdamW, [0.958980733, -0.725698525]),
];

impl Formula {
    fn optimizer(self, parameters: &[Parameter]) -> Result<Optimizer> {
        let (parameters, sgd, adam) = (parameters.to_vec(), Sgd::new(LR), Adam::new(LR));
        match self {
            Self::Sgd { momentum, nesterov } => Optimizer::new(
                parameters,
                sgd.momentum(momentum)
                    .nesterov(nesterov)
                    .weight_decay(DECAY),
            ),
            Self::Adam {
                betas: [first, second],
                epsilon,
            } => Optimizer::new(
                parameters,
                adam.betas(first, second)
                    .epsilon(epsilon)
                    .weight_decay(DECAY),
            ),
            Self::AdamW => Optimizer::new(parameters, adam.decoupled_decay(DECAY)),
        }
    }
}

struct Reference {
    weight: Array,
    average: Array,
    square: Array,
    count: i32,
}

impl Reference {
    fn new(weight: Array) -> Self {
        let zeros = Array::zeros(weight.shape());
        Self {
            weight,
            average: zeros.clone(),
            square: zeros,
            count: 0,
        }
    }

    fn step(&mut self, formula: Formula, lr: f64, gradient: &Array) {
        let decayed = gradient + &self.weight * DECAY;
        let direction = match formula {
            Formula::Sgd { momentum, nesterov } => {
                self.average = &self.average * momentum + &decayed;
                match nesterov {
                    true => decayed + &self.average * momentum,
                    false => self.average.clone(),
                }
            }
            Formula::Adam { betas, epsilon } => self.adam(&decayed, betas, epsilon),
            Formula::AdamW => self.adam(gradient, [0.9, 0.999], 1e-8) + &self.weight * DECAY,
        };
        self.weight.scaled_add(-lr, &direction);
    }

    fn adam(&mut self, gradient: &Array, [first, second]: [f64; 2], epsilon: f64) -> Array {
        self.count += 1;
        self.average = &self.average * first + gradient * (1.0 - first);
        self.square = &self.square * second + gradient * gradient * (1.0 - second);
        let deviation = (&self.square / (1.0 - second.powi(self.count))).sqrt();
        &self.average / (1.0 - first.powi(self.count)) / (deviation + epsilon)
    }
}

fn given(pairs: &[(&Parameter, &Tensor)]) -> Result<Gradients> {
    let mut gradients = Gradients::default();
    for (parameter, gradient) in pairs {
        gradients.insert(parameter, gradient)?;
    }
    Ok(gradients)
}

fn parameter(on: &Target, values: [f32; 2]) -> Result<Parameter> {
    Ok(Parameter::new(&on.tensor(values)?))
}

fn each_rule_ends_where_pytorch_does(on: &Target) -> Check {
    // Each step but the last leaves a rounded parameter.
    let on = &on.with_roundings(4, 0);
    for (formula, expected) in FORMULAS {
        let x = parameter(on, [1.5, -0.25])?;
        let mut optimizer = formula.optimizer(std::slice::from_ref(&x))?;
        for _ in 0..5 {
            // On the host, since WGSL's cosine may be off by far more than the tolerance.
            let slopes = on.read_array(&x.tensor())?.mapv(|it| (it as f32).cos());
            optimizer.step(&given(&[(&x, &on.floats(&slopes)?)])?)?;
        }
        on.close(
            &format!("{formula:?}"),
            &x.tensor(),
            &arr1(&expected).into_dyn(),
            TOLERANCE,
        )?;
    }
    Ok(())
}

fn each_rule_on_odd_and_strided_parameters(on: &Target) -> Check {
    let on = &on.with_roundings(2, 0);
    for (formula, _) in FORMULAS {
        for shape in [&[7, 37][..], &[], &[2, 0]] {
            let mut reference = Reference::new(on.noise(shape, 1));
            let x = Parameter::new(&upload_strided(on, &reference.weight)?);
            let mut optimizer = formula.optimizer(std::slice::from_ref(&x))?;
            for seed in 2..5 {
                // Some gradients are always zero, which Adam must not turn into NaN.
                let gradient =
                    on.noise(shape, seed) * on.noise(shape, 0).mapv(|it| f64::from(it < 1.5));
                optimizer.step(&given(&[(&x, &upload_strided(on, &gradient)?)])?)?;
                reference.step(formula, LR, &gradient);
            }
            on.close(
                &format!("{formula:?}"),
                &x.tensor(),
                &reference.weight,
                TOLERANCE,
            )?;
        }
    }
    Ok(())
}

fn a_step_changes_nothing_but_its_parameters(on: &Target) -> Check {
    let start = on.tensor([2.0, 4.0])?;
    let [moved, frozen, unused] = [&start; 3].map(Parameter::new);
    let all = [&moved, &frozen, &unused].map(Parameter::clone);
    let mut optimizer = Optimizer::new(all, Sgd::new(0.25).weight_decay(1.0))?;
    // The gradient is the parameter's own memory.
    let gradients = given(&[(&moved, &moved.tensor()), (&frozen, &start)])?;
    frozen.set_frozen(true);
    optimizer.step(&gradients)?;
    on.holds(&moved.tensor(), &[1.0, 2.0])?;
    [start, frozen.tensor(), unused.tensor()]
        .iter()
        .try_for_each(|it| on.holds(it, &[2.0, 4.0]))
}

fn groups_have_their_own_rules_and_counts(on: &Target) -> Check {
    let (early, late) = (parameter(on, [0.0; 2])?, parameter(on, [0.0; 2])?);
    let mut optimizer = Optimizer::new([early.clone()], Sgd::new(1.0))?
        .group([late.clone()], Adam::new(0.5))?
        .schedule(Schedule::steps([1], 0.5));
    let gradient = on.tensor([3.0, -5.0])?;
    optimizer.step(&given(&[(&early, &gradient)])?)?;
    equal(optimizer.lr(), 0.5)?;
    optimizer.step(&given(&[(&early, &gradient), (&late, &gradient)])?)?;
    on.holds(&early.tensor(), &[-4.5, 7.5])?;
    // Adam's first step is the learning rate, if the count is the parameter's own.
    on.close(
        "Adam",
        &late.tensor(),
        &arr1(&[-0.25, 0.25]).into_dyn(),
        TOLERANCE,
    )
}

fn clipping_takes_one_norm_of_all(on: &Target) -> Check {
    let (a, b) = (parameter(on, [3.0, 4.0])?, parameter(on, [0.0, -12.0])?);
    let (both, other) = ([a.clone(), b.clone()], parameter(on, [9.0, 9.0])?);
    for (limit, scale) in [(6.5, 0.5), (14.0, 1.0), (f32::INFINITY, 1.0)] {
        let mut gradients = given(&[
            (&a, &a.tensor()),
            (&b, &b.tensor()),
            (&other, &other.tensor()),
        ])?;
        // The norm is always an `f32`.
        on.in_f32().close(
            "the norm",
            &clip_norm(&both, &mut gradients, limit)?,
            &arr0(13.0).into_dyn(),
            TOLERANCE,
        )?;
        on.holds(gradients.of(&other)?, &[9.0, 9.0])?;
        for (parameter, before) in [(&a, [3.0, 4.0]), (&b, [0.0, -12.0])] {
            let expected = arr1(&before).into_dyn() * scale;
            on.close("a gradient", gradients.of(parameter)?, &expected, TOLERANCE)?;
        }
    }
    let mut zeros = given(&[(&a, &a.tensor().zeros_like()?)])?;
    on.in_f32()
        .holds(&clip_norm(&both, &mut zeros, 1.0)?, &[0.0])?;
    on.holds(zeros.of(&a)?, &[0.0, 0.0])?;
    if !has_non_finite_arithmetic(on) {
        return Ok(());
    }
    let mut spoilt = given(&[(&a, &a.tensor()), (&b, &on.tensor([1.0, f32::NAN])?)])?;
    on.in_f32()
        .holds(&clip_norm(&both, &mut spoilt, 1.0)?, &[f32::NAN])
}

fn impossible_settings_are_errors(on: &Target) -> Check {
    let x = parameter(on, [0.0; 2])?;
    let one = || [x.clone()];
    fails(
        Optimizer::new(one(), Sgd::new(f64::NAN)),
        "the learning rate is NaN",
    )?;
    fails(
        Optimizer::new(one(), Sgd::new(0.1).momentum(-1.0)),
        "the momentum is -1",
    )?;
    fails(
        Optimizer::new(one(), Adam::new(0.1).betas(0.9, 1.0)),
        "the betas [0.9, 1.0]",
    )?;
    fails(Optimizer::new([], Sgd::new(0.1)), "no parameters")?;
    let optimizer = || Optimizer::new(one(), Sgd::new(0.1));
    fails(optimizer()?.group(one(), Adam::new(0.1)), "given twice")?;
    let mut backwards = optimizer()?.schedule(Schedule::new(|_| -1.0));
    fails(
        backwards.step(&Gradients::default()),
        "the schedule's factor is -1",
    )?;
    fails(
        clip_norm(&[], &mut Gradients::default(), 0.0),
        "the limit is 0",
    )
}

/// The mean cross-entropy of `tanh(x w) v`, with its gradients for `w` and `v`.
fn classifier(x: &Array, classes: &[u32], weights: [&Array; 2]) -> (f64, [Array; 2]) {
    let matrix =
        |it: &Array| Array2::from_shape_fn([it.shape()[0], it.shape()[1]], |(i, j)| it[[i, j]]);
    let (x, [w, v]) = (matrix(x), weights.map(matrix));
    let hidden = x.dot(&w).mapv(f64::tanh);
    let mut slopes = hidden.dot(&v).exp();
    slopes /= &slopes.sum_axis(Axis(1)).insert_axis(Axis(1));
    let (mut loss, count) = (0.0, classes.len() as f64);
    for (row, &class) in classes.iter().enumerate() {
        loss -= slopes[[row, class as usize]].ln() / count;
        slopes[[row, class as usize]] -= 1.0;
    }
    slopes /= count;
    let inner = slopes.dot(&v.t()) * (1.0 - hidden.pow2());
    (
        loss,
        [
            x.t().dot(&inner).into_dyn(),
            hidden.t().dot(&slopes).into_dyn(),
        ],
    )
}

fn twenty_training_steps(on: &Target) -> Check {
    const LIMIT: f64 = 1.5;
    // Two products and `tanh` lead to each loss. The errors of the many weights average out.
    let on = &on.with_roundings(3, 0);
    let (x, classes) = (on.noise(&[9, 5], 1), [0u32, 1, 2, 2, 1, 0, 1, 1, 2]);
    let (input, target) = (upload(on, &x)?, on.tensor(classes)?);
    let schedule = Schedule::warm_up(4).times(Schedule::cosine(20, 0.1));
    for (formula, _) in [FORMULAS[2], FORMULAS[4]] {
        let mut references = [on.noise(&[5, 7], 2), on.noise(&[7, 3], 3)].map(Reference::new);
        let start = |at: usize| upload(on, &references[at].weight).map(|it| Parameter::new(&it));
        let [w, v] = [start(0)?, start(1)?];
        let mut optimizer = formula
            .optimizer(&[w.clone(), v.clone()])?
            .schedule(schedule.clone());
        let (mut losses, mut expected) = (Vec::new(), Vec::new());
        for step in 0..20 {
            let logits = input.matmul(&w.tensor())?.tanh()?.matmul(&v.tensor())?;
            let loss = cross_entropy(&logits, &target, Reduction::Mean)?;
            let mut gradients = loss.backward()?;
            clip_norm(&optimizer.parameters(), &mut gradients, LIMIT as f32)?;
            optimizer.step(&gradients)?;
            losses.push(loss);

            let (loss, gradients) =
                classifier(&x, &classes, references.each_ref().map(|it| &it.weight));
            let norm = gradients
                .iter()
                .map(|it| it.pow2().sum())
                .sum::<f64>()
                .sqrt();
            for (reference, gradient) in references.iter_mut().zip(gradients) {
                let clipped = gradient * (LIMIT / (norm + 1e-6)).min(1.0);
                reference.step(formula, LR * schedule.at(step), &clipped);
            }
            expected.push(loss);
        }
        let (what, expected) = (
            format!("the losses of {formula:?}"),
            arr1(&expected).into_dyn(),
        );
        on.close(&what, &Tensor::stack(&losses, 0)?, &expected, TOLERANCE)?;
    }
    Ok(())
}
