//! Compound statements. Each takes `size`, about how many statements go inside it.

use crate::choices::Role;
use crate::generator::{Context, Generator, Phase, Variable};
use crate::types::{BOOL, I32, Scalar, U32};

/// Loops nest and call functions that loop, so each is kept short.
const MAX_ITERATIONS: u32 = 5;

/// The parts of a loop that make it end. The body cannot write the counter.
struct Counter {
    variable: Variable,
    first: String,
    test: String,
    step: String,
}

impl Generator {
    /// A block that may end in a jump.
    fn arm(&mut self, context: Context, size: u32) {
        self.block(context, size);
        self.scoped(context, |g| {
            g.node(Role::Other, 0, |g, _| {
                if g.choose.percent(25)
                    && let Some(jump) = g.jump()
                {
                    g.line(jump);
                }
            });
        });
    }

    pub(crate) fn branch(&mut self, size: u32) -> Option<()> {
        let (uniform, otherwise) = (self.choose.percent(40), self.choose.below(size));
        let (context, condition) = (
            self.context.branch(uniform),
            self.expression(BOOL, 2, uniform),
        );
        self.line(format!("if {condition} {{"));
        self.arm(context, size - otherwise);
        if otherwise > 0 {
            self.node(Role::Other, 0, |g, _| {
                g.line("} else {");
                g.arm(context, otherwise);
            });
        }
        self.line("}");
        Some(())
    }

    /// A branch whose condition bounds a value, which indexes inside it then use with no clamp.
    pub(crate) fn range_check(&mut self, size: u32) -> Option<()> {
        let (checked, bound) = (self.fresh(U32), 1 + self.choose.below(6));
        let (name, value) = (checked.text.clone(), self.expression(U32, 1, false));
        let condition = match self.choose.below(5) {
            0 => format!("{name} <= {}u", bound - 1),
            1 => format!("!({name} >= {bound}u)"),
            2 => format!("i32({name}) >= 0i && i32({name}) < {bound}i"),
            3 => format!("{name} == {}u", bound - 1),
            _ => format!("{name} < {bound}u"),
        };
        self.line(format!("let {name} = {value};"));
        self.line(format!("if {condition} {{"));
        self.scoped(self.context.branch(false), |g| {
            g.variables.push(checked.below(bound));
            g.arm(g.context, size);
        });
        self.line("}");
        Some(())
    }

    pub(crate) fn switch(&mut self, size: u32) -> Option<()> {
        let uniform = self.choose.percent(35);
        let (scalar, selector) = match self.choose.percent(70) {
            true => (Scalar::U32, self.below(5, uniform)),
            false => (
                Scalar::I32,
                format!("{} % 4i", self.expression(I32, 1, uniform)),
            ),
        };
        let mut context = self.context.branch(uniform);
        context.breaks = context.jump();
        let lowest = if scalar == Scalar::I32 { -2 } else { 0 };
        let mut labels: Vec<String> = (lowest..lowest + 4)
            .map(|it: i32| scalar.literal(it as u64))
            .collect();
        labels.truncate(1 + self.choose.below(4) as usize);
        labels.insert(
            self.choose.below(labels.len() as u32 + 1) as usize,
            "default".to_owned(),
        );
        let cases = labels.chunks(1 + self.choose.below(2) as usize);
        let each = size.div_ceil(cases.len() as u32);
        self.line(format!("switch {selector} {{"));
        for case in cases {
            self.line(format!("case {}: {{", case.join(", ")));
            self.arm(context, each);
            self.line("}");
        }
        self.line("}");
        Some(())
    }

    /// A counter whose loop has the same iterations in every invocation, if it must be `uniform`.
    fn counter(&mut self, uniform: bool) -> Counter {
        let (variable, iterations) = (
            self.fresh(U32).uniform(true),
            1 + self.choose.below(MAX_ITERATIONS),
        );
        let (name, lanes) = (variable.text.clone(), self.lanes);
        let limit = match self.choose.percent(45) {
            true => format!("{iterations}u"),
            false => self.below(iterations + 1, uniform),
        };
        let (variable, first, test, step) = match self.choose.below(7) {
            0 if !uniform => {
                let end = 1 + self.choose.below(lanes * 3);
                (
                    variable.uniform(false).below(end),
                    "lane".to_owned(),
                    format!("< {end}u"),
                    format!(" += {lanes}u"),
                )
            }
            1 => (
                variable.uniform(uniform).below(iterations + 1),
                limit,
                "> 0u".to_owned(),
                " >>= 1u".to_owned(),
            ),
            2 => {
                let signed = Variable {
                    ty: I32,
                    ..variable.uniform(uniform)
                };
                (
                    signed,
                    format!("i32({limit}) - 2i"),
                    ">= -1i".to_owned(),
                    "--".to_owned(),
                )
            }
            // It ends by wrapping around.
            3 => (
                variable.uniform(uniform).below(iterations + 1),
                limit,
                format!("<= {iterations}u"),
                "--".to_owned(),
            ),
            _ => (
                variable.below(iterations),
                "0u".to_owned(),
                format!("< {limit}"),
                "++".to_owned(),
            ),
        };
        Counter {
            variable,
            first,
            test: format!("{name} {test}"),
            step: format!("{name}{step}"),
        }
    }

    pub(crate) fn loop_statement(&mut self, size: u32) -> Option<()> {
        let uniform = self.choose.percent(55);
        // Even a loop with uniform bounds may let invocations leave one by one.
        let mut context = self.context.branch(self.choose.percent(75) && uniform);
        (context.breaks, context.continues) = (context.jump(), context.jump());
        let counter = self.node(Role::Other, 0, |g, _| g.counter(uniform))?;
        let Counter {
            variable,
            first,
            test,
            step,
        } = counter;
        let (name, form) = (variable.text.clone(), self.choose.below(5));
        let unbounded = Variable {
            bound: None,
            ..variable.clone()
        };
        if form < 2 {
            self.line(format!("for (var {name} = {first}; {test}; {step}) {{"));
        } else {
            self.line(format!("var {name} = {first};"));
        }
        self.scoped(context, |g| match form {
            0 | 1 => {
                g.variables.push(variable);
                g.block(context, size);
            }
            2 => {
                g.line(format!("while {test} {{"));
                g.line(format!("{step};"));
                g.variables.push(unbounded.clone());
                g.block(context, size);
            }
            _ => g.loop_with_continuing(variable, &test, &step, size),
        });
        self.line("}");
        if form >= 2 {
            self.variables.push(unbounded.uniform(false));
        }
        Some(())
    }

    fn loop_with_continuing(&mut self, mut counter: Variable, test: &str, step: &str, size: u32) {
        let (context, late) = (self.context, self.choose.below(size.min(3)));
        self.line("loop {");
        let tests_first = self.choose.percent(40);
        if tests_first {
            self.line(format!("if !({test}) {{ break; }}"));
        } else {
            counter.bound = None;
        }
        self.variables.push(counter);
        // It is computed before the counter steps, and must keep its value afterwards.
        let done = self.fresh(BOOL).text;
        let early = self.expression(BOOL, 1, context.uniform);
        self.line(format!("let {done} = {early};"));
        self.block(context, size - late);
        self.line("continuing {");
        self.block(context.without_jumps(), late);
        self.line(format!("{step};"));
        match (tests_first, self.choose.percent(50)) {
            (true, true) => self.line(format!("break if {done};")),
            (true, false) => {}
            (false, true) => self.line(format!("break if {done} | !({test});")),
            (false, false) => self.line(format!("break if !({test});")),
        }
        self.line("}");
    }

    /// A pair of barriers around statements that read what other invocations have written.
    pub(crate) fn read_phase(&mut self, size: u32) -> Option<()> {
        self.node(Role::Other, 0, |g, _| {
            let own = g.writable(|it| it.phase.is_some() && it.ty.parts().len() < 4)?;
            let value = g.expression(own.ty, 1, false);
            g.line(format!("{} = {value};", own.text));
            Some(())
        });
        self.line(self.barrier);
        let context = Context {
            phase: Some(Phase::ReadOthers),
            ..self.context.without_jumps()
        };
        self.scoped(context, |g| {
            g.node(Role::Other, 0, |g, _| {
                let theirs = g.variable(|it| it.phase.is_some())?;
                let ty = theirs.ty.first_scalar();
                let value = theirs.text + &g.path(theirs.ty, ty, false);
                g.line(format!("note({});", ty.digest(&value)));
                Some(())
            });
        });
        self.block(context, size - 1);
        self.line(self.barrier);
        Some(())
    }
}
