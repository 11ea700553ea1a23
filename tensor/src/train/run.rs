//! The training loop.

use std::path::Path;
use std::time::Instant;

use super::folder::Folder;
use super::interrupt::Interrupts;
use super::loader::Position;
use super::progress::Progress;
use super::trainer::Scores;
use super::{
    Checkpoint, Ending, Loader, Losses, Outcome, Record, Sample, Summary, Trainer, checkpoint,
    unboxed,
};
use crate::host_memory::VecWriter;
use crate::optim::clip_norm;
use crate::safetensors::{Contents, Reader};
use crate::{Error, Gradients, Precision, Result, Rng, Tensor, autocast, no_grad};

/// A step keeps each batch's losses until it ends.
const MAX_BATCHES_PER_STEP: usize = 1 << 16;

impl Trainer<'_> {
    /// Trains. `loss` turns a batch into one number, or into named ones whose sum is minimised.
    pub fn run<B: Send, L: Into<Losses>>(
        self,
        loader: &Loader<impl Fn(&mut [Sample]) -> Outcome<B> + Sync>,
        mut loss: impl FnMut(B) -> Outcome<L>,
    ) -> Result<Summary> {
        let (ranks, stride, precision) = (self.ranks, loader.stride(self.ranks), self.precision);
        let run = Run::start(self, loader.start()?, stride)?;
        let batches = (run.steps_left()).saturating_mul(run.trainer.batches_per_step as u64);
        loader.stream(run.position(), ranks, batches, |next_batch| {
            run.finish(&mut || {
                let batch = next_batch()?;
                let losses = match precision {
                    Some(precision) => autocast(precision, || loss(batch)),
                    None => loss(batch),
                };
                Ok(losses.map_err(unboxed)?.into())
            })
        })
    }
}

struct Run<'a> {
    trainer: Trainer<'a>,
    /// Only rank 0 has one.
    folder: Option<Folder>,
    position: Position,
    /// How many samples a step uses on all ranks together.
    stride: u64,
    /// The seed of rank 0's generator.
    seed: u64,
    progress: Progress,
}

impl<'a> Run<'a> {
    /// Brings every rank to the state that the run starts or resumes from.
    fn start(mut trainer: Trainer<'a>, position: Position, stride: u64) -> Result<Self> {
        if trainer.folder.is_none() && (trainer.resume || trainer.checkpoint_period > 0) {
            return Err(Error::invalid("train", "checkpoints need a `folder`"));
        }
        let batches = trainer.batches_per_step;
        if !(1..=MAX_BATCHES_PER_STEP).contains(&batches) {
            let problem =
                format!("a step takes from 1 to {MAX_BATCHES_PER_STEP} batches, not {batches}");
            return Err(Error::invalid("accumulate", problem));
        }
        checkpoint::check(&trainer.store, &trainer.optimizer)?;
        if trainer.precision == Some(Precision::F16) {
            trainer.optimizer.scaler.get_or_insert_default();
        }
        if trainer.ranks.rank() > 0 {
            (trainer.folder, trainer.evaluate, trainer.quiet) = (None, None, true);
            trainer.step_hooks.clear();
            trainer.stop_hooks.clear();
        }
        let folder = trainer
            .folder
            .as_deref()
            .map(|it| Folder::open(it, trainer.resume));
        let (folder, saved) = folder.transpose()?.unzip();
        let mut run = Self {
            progress: Progress::new(trainer.steps, trainer.quiet),
            trainer,
            folder,
            position,
            stride: stride.wrapping_mul(batches as u64),
            seed: 0,
        };
        if let Some(saved) = saved.flatten() {
            run.restore(&saved)?;
        }
        run.sync_with_rank_0()?;
        [run.seed, _] = run.trainer.store.with_rng(|rng| rng.state());

        if let Some(folder) = &run.folder {
            if folder.saved_step.is_none()
                && let Some(copy) = folder.log.keep_a_copy()?
            {
                let copy = copy.display();
                run.progress
                    .print(format!("an earlier run's metrics are now in {copy}"));
            }
            folder.log.rewind(folder.saved_step.unwrap_or(0))?;
            let path = folder.checkpoint.display();
            match folder.saved_step {
                Some(step) => run
                    .progress
                    .print(format!("resuming from step {step} of {path}")),
                None if run.trainer.resume => run
                    .progress
                    .print(format!("there is no {path} yet; starting afresh")),
                None => {}
            }
        }
        Ok(run)
    }

    fn restore(&mut self, saved: &Checkpoint) -> Result<()> {
        let position = saved.position().unwrap_or(self.position);
        let (before, now) = (position.samples, self.position.samples);
        if before != now {
            return Err(saved.refuse(format!(
                "its run has {before} samples, and this loader {now}; use the same data, or load the weights alone"
            )));
        }
        self.position = position;
        saved.restore(&self.trainer.store, &mut self.trainer.optimizer)
    }

    /// Sends a checkpoint from memory, so that the ranks need no shared folder.
    fn sync_with_rank_0(&mut self) -> Result<()> {
        let (ranks, name, mut bytes) =
            (self.trainer.ranks, Path::new("rank 0's state"), Vec::new());
        if ranks.size() == 1 {
            return Ok(());
        }
        if ranks.rank() == 0 {
            self.contents()?.write(&mut VecWriter(&mut bytes), name)?;
            return ranks.broadcast(&mut bytes);
        }
        ranks.broadcast(&mut bytes)?;
        self.restore(&Checkpoint::read(Reader::from_bytes(bytes, name)?)?)
    }

    fn position(&self) -> Position {
        self.position
    }

    fn steps_left(&self) -> u64 {
        self.trainer
            .steps
            .saturating_sub(self.trainer.optimizer.steps())
    }

    /// Runs the remaining steps. `losses` computes the losses of the next batch.
    fn finish(mut self, losses: &mut dyn FnMut() -> Result<Losses>) -> Result<Summary> {
        let mut summary = Summary {
            ending: Ending::Finished,
            step: self.trainer.optimizer.steps(),
            evaluation: Scores::new(),
        };
        if self.steps_left() == 0 {
            summary.evaluation = self.evaluate()?;
            return Ok(summary);
        }
        let interrupts = self.trainer.catch_signals.then(Interrupts::watch);
        let interrupts = interrupts.transpose().map_err(Error::other)?;
        // A scope that was taken out of training mode by itself stays out.
        if !self.trainer.store.is_training() {
            self.trainer.store.set_training(true);
        }
        self.progress.start(summary.step);
        loop {
            let started = Instant::now();
            let mut record = self.step(losses)?;
            let is_due = |period| record.step.is_multiple_of(period);
            if self.steps_left() == 0 || is_due(self.trainer.evaluation_period) {
                record.evaluation = self.evaluate()?;
                summary.evaluation.clone_from(&record.evaluation);
            }
            record.seconds = started.elapsed().as_secs_f64();
            if let Some(folder) = &self.folder {
                folder.log.append(&record)?;
            }
            self.progress.show(&record);

            let ending = self.ending(&record, interrupts.as_ref())?;
            if ending.is_some() || record.step.is_multiple_of(self.trainer.checkpoint_period) {
                self.save()?;
            }
            for hook in &mut self.trainer.step_hooks {
                hook(&record).map_err(unboxed)?;
            }
            if let Some(ending) = ending {
                (summary.ending, summary.step) = (ending, record.step);
                break;
            }
        }
        if let (Ending::Interrupted, Some(folder)) = (summary.ending, &self.folder) {
            let (step, path) = (summary.step, folder.checkpoint.display());
            self.progress
                .print(format!("interrupted; {path} holds step {step}"));
        }
        Ok(summary)
    }

    /// The losses of all of a step's batches, each divided by their number, and the gradients of the sum.
    fn backward(&self, losses: &mut dyn FnMut() -> Result<Losses>) -> Result<(Losses, Gradients)> {
        let (optimizer, batches) = (&self.trainer.optimizer, self.trainer.batches_per_step);
        if batches == 1 {
            let mut losses = losses()?;
            let gradients = optimizer.backward(&total(&mut losses, 1)?)?;
            return Ok((losses, gradients));
        }
        let parameters = self.trainer.store.parameters();
        let (mut parts, mut sum) = (Vec::new(), Gradients::default());
        for _ in 0..batches {
            let mut losses = losses()?;
            let mut gradients = optimizer.backward(&total(&mut losses, batches)?)?;
            // A sum in 16 bits would soon stop growing.
            for gradient in gradients.all_mut(&parameters) {
                *gradient = gradient.widened()?;
            }
            sum.accumulate(gradients)?;
            parts.extend(losses.0);
        }
        for parameter in &parameters {
            if let Some(wide) = sum.remove(parameter) {
                sum.insert(parameter, &wide.cast_now(parameter.tensor().dtype())?)?;
            }
        }
        Ok((Losses(parts), sum))
    }

    fn step(&mut self, losses: &mut dyn FnMut() -> Result<Losses>) -> Result<Record> {
        let Trainer {
            ref store,
            ranks,
            ref optimizer,
            ..
        } = self.trainer;
        let (step, lr) = (optimizer.steps() + 1, optimizer.lr());
        if ranks.rank() > 0 {
            // Each rank needs its own dropout masks, and only rank 0's generator is in the
            // checkpoint.
            let own = Rng::new(self.seed).fork(ranks.rank() as u64).fork(step);
            store.with_rng(|rng| *rng = own);
        }
        let (parts, mut gradients) = self.backward(losses)?;
        let (names, mut numbers): (Vec<_>, Vec<_>) = parts.0.into_iter().unzip();
        ranks.average(&store.parameters(), &mut gradients)?;
        let check = gradients.overflow_check.as_ref();
        let check = check.map(|it| it.to(numbers[0].device())).transpose()?;
        for hook in &mut self.trainer.gradient_hooks {
            hook(&mut gradients).map_err(unboxed)?;
        }
        if let Some(limit) = self.trainer.clip_norm {
            numbers.push(clip_norm(&optimizer.parameters(), &mut gradients, limit)?);
        }
        numbers.extend(check.clone());

        // The step's only wait for the device. It comes first so that a NaN reaches no weight.
        let mut numbers = no_grad(|| Tensor::stack(&numbers, 0))?.to_vec::<f32>()?;
        ranks.sum(&mut numbers)?;
        let means = numbers
            .iter()
            .map(|&sum| f64::from(sum) / ranks.size() as f64);
        let mut means = means.collect::<Vec<_>>();
        let overflow = check.and_then(|_| means.pop()).filter(|it| !it.is_finite());
        let gradient_norm = self.trainer.clip_norm.and_then(|_| means.pop());
        let loss = means.iter().sum();
        let mut losses = Scores::new();
        for (name, mean) in names.into_iter().zip(means) {
            if !mean.is_finite() {
                let name = name.map(|name| format!(" `{name}`")).unwrap_or_default();
                return Err(self.diverged(step, format!("the loss{name} is {mean}")));
            }
            if let Some(name) = name {
                *losses.entry(name).or_default() += mean;
            }
        }
        let is_skipped = overflow.is_some() && optimizer.scaler.is_some_and(|it| it.can_back_off());
        let not_finite = overflow.or(gradient_norm.filter(|norm| !norm.is_finite()));
        if let Some(norm) = not_finite.filter(|_| !is_skipped) {
            return Err(self.diverged(step, format!("the gradients' norm is {norm}")));
        }

        let loss_scale = optimizer.loss_scale().map(f64::from);
        self.trainer.optimizer.step_unless(is_skipped, &gradients)?;
        self.position.used = self.position.used.wrapping_add(self.stride);
        Ok(Record {
            step,
            epoch: self.position.used as f64 / self.position.samples as f64,
            lr,
            loss,
            losses,
            gradient_norm: gradient_norm.filter(|_| !is_skipped),
            loss_scale,
            skipped: is_skipped,
            evaluation: Scores::new(),
            seconds: 0.0,
        })
    }

    fn evaluate(&mut self) -> Result<Scores> {
        let Trainer {
            store,
            evaluate: Some(evaluate),
            ..
        } = &mut self.trainer
        else {
            return Ok(Scores::new());
        };
        let before = store.with_rng(|rng| rng.clone());
        let scores = self.progress.hide_during(|| store.evaluate(evaluate));
        store.with_rng(|rng| *rng = before);
        scores.map_err(unboxed)
    }

    /// Whether the run ends after this step. All ranks get the same answer.
    fn ending(
        &mut self,
        record: &Record,
        interrupts: Option<&Interrupts>,
    ) -> Result<Option<Ending>> {
        let is_stopped = self.trainer.stop_hooks.iter_mut().any(|hook| hook(record));
        let mut votes =
            [is_stopped, interrupts.is_some_and(Interrupts::was_received)].map(f32::from);
        self.trainer.ranks.sum(&mut votes)?;
        Ok(match votes.map(|count| count > 0.0) {
            [_, true] => Some(Ending::Interrupted),
            _ if self.steps_left() == 0 => Some(Ending::Finished),
            [is_stopped, _] => is_stopped.then_some(Ending::Stopped),
        })
    }

    fn contents(&self) -> Result<Contents> {
        let Trainer {
            store,
            optimizer,
            metadata,
            ..
        } = &self.trainer;
        checkpoint::contents(store, optimizer, Some(self.position), metadata)
    }

    /// A finite loss can have a gradient that is not, so the weights are checked too.
    fn save(&mut self) -> Result<()> {
        let (step, contents) = (self.trainer.optimizer.steps(), self.contents()?);
        let floats = contents
            .tensors
            .iter()
            .filter(|(_, it)| it.dtype().is_float());
        for (name, tensor) in floats {
            // A buffer may be a mask of infinities.
            let is_trained = tensor.node.is_some();
            let is_bad = |value: &f32| value.is_nan() || is_trained && value.is_infinite();
            for chunk in tensor.chunks()? {
                if let Some(value) = chunk?.widened()?.to_vec()?.into_iter().find(is_bad) {
                    return Err(self.diverged(step, format!("`{name}` holds {value}")));
                }
            }
        }
        match &mut self.folder {
            Some(folder) => folder.save(step, contents),
            None => Ok(()),
        }
    }

    fn diverged(&self, step: u64, problem: String) -> Error {
        let folder = self.folder.as_ref();
        Error::Diverged {
            step,
            problem,
            last_good: folder.and_then(|it| Some((it.checkpoint.clone(), it.saved_step?))),
        }
    }
}

/// Makes each loss a zero-dimensional `f32`, divides it by `batches`, and adds them.
fn total(losses: &mut Losses, batches: usize) -> Result<Tensor> {
    let mut total: Option<Tensor> = None;
    for (_, loss) in &mut losses.0 {
        if loss.numel() != 1 {
            let problem = format!(
                "a loss has shape {:?}; reduce it to one number",
                loss.shape()
            );
            return Err(Error::invalid("train", problem));
        }
        *loss = loss.widened()?.reshape([])?;
        if batches > 1 {
            *loss = loss.div(batches as f32)?;
        }
        total = Some(total.map_or_else(|| Ok(loss.clone()), |total| total.add(&*loss))?);
    }
    total.ok_or_else(|| Error::invalid("train", "the step gave no loss"))
}
