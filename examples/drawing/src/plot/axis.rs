//! An axis that begins and ends on round numbers.

pub struct Axis {
    step: f64,
    /// The first and last ticks, in steps.
    ticks: [f64; 2],
    /// Where those lie in the figure.
    ends: [f32; 2],
}

impl Axis {
    pub fn new(values: impl Iterator<Item = f64>, start: f32, end: f32) -> Self {
        let [low, high] = range(values);
        let rough = (high - low) / 6.0;
        let power = 10f64.powf(rough.log10().floor());
        let mut steps = [1.0, 2.0, 5.0].into_iter().map(|it| it * power);
        let step = steps.find(|&it| it >= rough).unwrap_or(10.0 * power);
        Self {
            step,
            ticks: [(low / step).floor(), (high / step).ceil()],
            ends: [start, end],
        }
    }

    pub fn place(&self, value: f64) -> f32 {
        let ([first, last], [start, end]) = (self.ticks, self.ends);
        start + (end - start) * ((value / self.step - first) / (last - first)) as f32
    }

    /// Each tick's place and label.
    pub fn ticks(&self) -> impl Iterator<Item = (f32, String)> {
        let [first, last] = self.ticks;
        let decimals = (-self.step.log10() - 1e-9).ceil().max(0.0) as usize;
        let is_long = decimals > 4 || first.abs().max(last.abs()) * self.step >= 1e6;
        (0..=(last - first) as usize).map(move |index| {
            let value = (first + index as f64) * self.step;
            let label = match is_long {
                true => format!("{:e}", value as f32),
                false => format!("{value:.decimals$}"),
            };
            (self.place(value), label)
        })
    }
}

/// The least and greatest of the finite values, moved apart if they are the same.
pub fn range(values: impl Iterator<Item = f64>) -> [f64; 2] {
    let finite = values.filter(|it| it.is_finite());
    let [low, high] = finite.fold([f64::MAX, f64::MIN], |[low, high], it| {
        [low.min(it), high.max(it)]
    });
    if low > high {
        [0.0, 1.0]
    } else if high - low <= 1e-9 * low.abs() {
        let margin = (low.abs() / 10.0).max(1.0);
        [low - margin, high + margin]
    } else {
        [low, high]
    }
}
