//! The passes from IR to IR. Passes decide, and code generators only translate.
//!
//! Those here serve every back end. [`cpu`] and [`ptx`] go on from there, each to a form that needs
//! only instruction selection. Low-level optimisation is left to rustc, the JIT or the driver.

mod bounds;
mod contract;
pub mod cpu;
mod dce;
mod indeterminate;
mod legalise;
pub mod math;
mod mem2reg;
mod pipeline;
pub mod ptx;
mod speculate;
mod subgroups;
#[cfg(test)]
pub(crate) mod testing;
mod tiles;
mod unroll;
mod zeroing;

use crate::ir::{Program, Rewriter};
pub use pipeline::Observer;
use pipeline::Pipeline;

/// An iteration unrolls one level of a loop nest, which can let an array become values.
const MAX_ITERATIONS: usize = 8;

/// What a program is compiled for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// To run.
    Speed,
    /// To run, with results that do not depend on which expressions share a kernel.
    SpeedWithoutContraction,
    /// Nothing is computed that the source would not compute, and no two expressions are fused. So
    /// every operation can be blamed on the source. Only the interpreter can take the result, in
    /// subgroups of any size.
    Checking,
}

/// The passes that every back end gains from. If it `keeps_tiles`, only [`ptx`] can take the result.
pub(crate) fn optimise(
    program: Program,
    goal: Goal,
    keeps_tiles: bool,
    observer: Observer<'_>,
) -> Program {
    let expands_tiles = program.has_tiles && !keeps_tiles;
    let is_checking = goal == Goal::Checking;
    let narrows = !is_checking && program.body.any(&subgroups::has_optional_operand);
    let mut passes = Pipeline::new(program, observer);
    passes.run("lower", |_| {});
    if narrows {
        passes.run("subgroups", subgroups::run);
    }
    for iteration in 0..MAX_ITERATIONS {
        // At first the counters of loops are in memory.
        let unrolled = iteration > 0 && passes.run("unroll", unroll::fully);
        if !passes.run("mem2reg", mem2reg::run) && !unrolled && iteration > 0 {
            break;
        }
        passes.run("dce", dce::run);
        passes.run("simplify", |it| simplify(it, !is_checking));
        passes.run("dce", dce::run);
    }
    if goal == Goal::Speed {
        passes.run("contract", contract::run);
    }
    if expands_tiles {
        passes.run("tiles", tiles::run);
    }
    passes.run("legalise", |it| legalise::run_for(it, is_checking));
    passes.run("dce", dce::run);
    passes.finish()
}

/// Has a program that was optimised for [`Goal::Checking`] report the uses of values from lanes that
/// do not take part. `watches_floats` is whether its checker looks for NaNs and infinities.
pub(crate) fn follow_reads(program: Program, watches_floats: bool) -> Program {
    if !program.body.any(&indeterminate::is_checked_read) {
        return program;
    }
    let mut observer = |_, _: &Program| {};
    let mut passes = Pipeline::new(program, &mut observer);
    passes.run("speculate", |it| speculate::run(it, watches_floats));
    passes.run("indeterminate", |it| indeterminate::run(it, watches_floats));
    passes.run("mem2reg", mem2reg::run);
    passes.run("simplify", |it| simplify(it, false));
    passes.run("dce", dce::run);
    passes.finish()
}

/// Folds constants, shares subexpressions and drops needless scopes, as every copy through the
/// builder does. If it `speculates`, it also turns short `if`s into selects.
fn simplify(program: &mut Program, speculates: bool) {
    let mut rewriter = Rewriter::new(program, ());
    rewriter.b.speculates = speculates;
    *program = rewriter.run();
}

#[cfg(test)]
mod tests {
    use super::testing::{assert_pass, promoted};

    #[test]
    fn simplify() {
        let body = "var x = n; if lane < 9u { x = (lane + 1u) + 2u; } data[lane + 3u] = x;";
        assert_pass!(promoted(body), |it| super::simplify(it, true));
    }
}
