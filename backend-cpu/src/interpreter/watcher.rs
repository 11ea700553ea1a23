//! What the interpreter reports about a launch, to whoever watches it.

use std::ops::Range;

use tripod_compiler::ir::Span;

/// Which events a plan reports.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Events {
    None,
    /// Accesses, barriers and loops.
    Effects,
    /// Those, and each float result.
    EffectsAndFloats,
}

/// A read or a write of one variable by the statement at `span`.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub(crate) memory: usize,
    pub(crate) writes: bool,
    pub(crate) atomic: bool,
    pub(crate) span: Span,
}

/// A float result that is not finite.
#[derive(Clone, Copy)]
pub(crate) struct NonFinite {
    pub(crate) span: Span,
    pub(crate) value: f64,
    /// Whether no operand explains it.
    pub(crate) is_new: bool,
    /// Whether it is the result of a whole expression.
    pub(crate) is_last: bool,
}

/// Gets the events of a launch in order. Invocations are given by their local index.
pub(crate) trait Watcher {
    /// Whether the launch should end now.
    fn has_finding(&self) -> bool;
    fn start_workgroup(&mut self, id: [u32; 3]);
    fn barrier(&mut self, workgroup: bool, storage: bool);
    /// `active` has a word for each invocation, which is 1 if it has come here.
    fn subgroup_barrier(&mut self, active: &[u32]);
    /// The active invocations store their `values` to a word of watched memory.
    fn watched(&mut self, site: Site, word: usize, values: &[u32], active: &[u32]);
    fn out_of_range(&mut self, site: Site, invocation: usize, index: u32, bound: u32);
    /// An access to bytes that are in range.
    fn access(&mut self, site: Site, invocation: usize, bytes: Range<usize>);
    /// A loop with `depth` loops round it is about to start.
    fn enter_loop(&mut self, depth: usize, span: Span);
    /// That loop is about to repeat. `invocation` finds one that is still in it.
    fn repeat_loop(&mut self, depth: usize, invocation: &dyn Fn() -> usize);
    fn non_finite(&mut self, invocation: usize, result: NonFinite);
    /// A float expression has given its result.
    fn end_expression(&mut self);
}
