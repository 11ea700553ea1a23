//! Runs passes in order.

use crate::ir::Program;

/// Gets the name of each pass, and the program after it.
pub type Observer<'a> = &'a mut (dyn FnMut(&'static str, &Program) + Send);

pub(super) struct Pipeline<'a> {
    program: Program,
    observer: Observer<'a>,
}

impl<'a> Pipeline<'a> {
    pub(super) fn new(program: Program, observer: Observer<'a>) -> Self {
        Self { program, observer }
    }

    /// Runs a pass. A build with debug assertions, as every test is, then verifies the IR.
    pub(super) fn run<T>(&mut self, name: &'static str, pass: impl FnOnce(&mut Program) -> T) -> T {
        let outcome = pass(&mut self.program);
        (self.observer)(name, &self.program);
        if cfg!(debug_assertions)
            && let Err(error) = self.program.verify()
        {
            panic!("the pass `{name}` made invalid IR: {error}");
        }
        outcome
    }

    pub(super) fn finish(self) -> Program {
        self.program
    }
}
