//! Runs the probes, which report to a watcher.

use fearless_simd::Simd;

use super::Machine;
use crate::interpreter::{ACTIVE, Access, Float, Home, NonFinite, Probe, Site, Watcher};

impl<S: Simd> Machine<'_, S> {
    fn active(&self) -> impl Iterator<Item = usize> {
        let lanes = self.vectors.get(ACTIVE).iter().enumerate();
        lanes.filter(|(_, on)| **on != 0).map(|(lane, _)| lane)
    }

    fn float(&self, (ty, registers): Float, lane: usize) -> f64 {
        let [low, high] = registers.map(|it| u64::from(self.vectors.get(it)[lane]));
        ty.decode(low | (high << 32))
    }

    pub(super) fn probe(&self, probe: &Probe, watcher: &mut dyn Watcher) {
        match *probe {
            Probe::Access(site, ref access) => {
                for lane in self.active() {
                    self.probe_access(site, access, lane, watcher);
                }
            }
            Probe::Barrier { workgroup, storage } => watcher.barrier(workgroup, storage),
            Probe::SubgroupBarrier => watcher.subgroup_barrier(self.vectors.get(ACTIVE)),
            Probe::Watched(site, word, from) => {
                watcher.watched(site, word, self.vectors.get(from), self.vectors.get(ACTIVE));
            }
            Probe::EnterLoop(depth, span) => watcher.enter_loop(depth, span),
            Probe::RepeatLoop(depth) => {
                watcher.repeat_loop(depth, &|| self.active().next().unwrap_or(0))
            }
            Probe::Float {
                span,
                result,
                ref operands,
                is_last,
            } => {
                for lane in self
                    .active()
                    .filter(|&lane| !self.float(result, lane).is_finite())
                {
                    let value = self.float(result, lane);
                    let explains = |it: f64| it.is_nan() || (it.is_infinite() && !value.is_nan());
                    let is_new = !operands.iter().any(|&it| explains(self.float(it, lane)));
                    watcher.non_finite(
                        lane,
                        NonFinite {
                            span,
                            value,
                            is_new,
                            is_last,
                        },
                    );
                }
                if is_last {
                    watcher.end_expression();
                }
            }
        }
    }

    fn probe_access(&self, site: Site, access: &Access, lane: usize, watcher: &mut dyn Watcher) {
        let mut word = access.word as usize;
        for &(home, stride, bound) in &access.indexes {
            let index = match home {
                Home::Slot(slot) => self.slots[slot],
                Home::Register(register) => self.vectors.get(register)[lane],
            };
            let bound = bound.unwrap_or(self.memories[access.memory].1);
            if index >= bound {
                return watcher.out_of_range(site, lane, index, bound);
            }
            word += index as usize * stride as usize;
        }
        let bytes = if access.half { 2 } else { 4 };
        watcher.access(site, lane, word * bytes..(word + 1) * bytes);
    }
}
