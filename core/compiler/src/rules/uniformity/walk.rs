//! The rules for statements: how control flow diverges, and where it comes together again.
//!
//! The walk recurses only as deep as braces and brackets nest, which naga's parser limits.

use std::collections::BTreeSet;

use naga::{Barrier, BinaryOperator, Block, CollectiveOperation, CooperativeData, Expression};
use naga::{GatherMode, Handle, Span, Statement, SwitchCase};

use super::Among;
use super::behaviour::Behaviour;
use super::graph::{Node, Role};
use super::summary::{Need, Output, Subject, Summary, resolve};
use super::values::Values;
use super::variables::{Join, Variable};
use crate::diagnostic::Diagnostic;
use crate::rules::syntax::nested_statements;

/// Checks one function, given the summaries of all that it can call.
pub(super) fn summarise(mut values: Values, callees: &[Summary]) -> Result<Summary, Diagnostic> {
    let function = values.function;
    let exit = values.variables.open_join();
    let mut walk = Walk {
        result: values.graph.merge([]),
        values,
        callees,
        control: Node::UNIFORM,
        needs: Vec::new(),
    };
    let targets = Targets {
        on_break: exit,
        on_continue: exit,
        on_return: exit,
    };
    walk.arm(&function.body, exit, targets);

    let Walk {
        mut values,
        needs,
        result,
        ..
    } = walk;
    values.variables.close_join();
    Ok(Summary {
        parameters: resolve(&values.graph, &needs)?,
        // A barrier's need for uniform control flow comes before any need of its operands.
        control: needs.first().map(|&(_, need)| need),
        result: Output::of(&values.graph, result),
        contents: (0..function.arguments.len())
            .filter(|&index| values.points_to_function_memory(index))
            .map(|index| {
                (
                    index,
                    Output::of(&values.graph, values.variables.get(index)),
                )
            })
            .collect(),
    })
}

/// Where each kind of jump leads.
#[derive(Clone, Copy)]
struct Targets {
    on_break: Join,
    on_continue: Join,
    on_return: Join,
}

struct Walk<'a> {
    values: Values<'a>,
    callees: &'a [Summary],
    /// Control flow at this point, taking the function's entry as uniform.
    control: Node,
    result: Node,
    /// All that must be uniform, in source order.
    needs: Vec<(Node, Need)>,
}

impl Walk<'_> {
    fn block(&mut self, block: &Block, targets: Targets) -> Behaviour {
        self.sequence(block, block.len(), targets)
    }

    /// The first `count` statements of `block`. Those that cannot be reached do not count.
    fn sequence(&mut self, block: &Block, count: usize, targets: Targets) -> Behaviour {
        let mut behaviour = Behaviour::NEXT;
        for (statement, &span) in block.span_iter().take(count) {
            behaviour =
                behaviour.without(Behaviour::NEXT) | self.statement(statement, span, targets);
            if !behaviour.has_any(Behaviour::NEXT) {
                break;
            }
        }
        behaviour
    }

    /// A block whose end leads to `join`. Variables are left as they were before it.
    fn arm(&mut self, block: &Block, join: Join, targets: Targets) -> Behaviour {
        let mark = self.values.variables.mark();
        let behaviour = self.block(block, targets);
        if behaviour.has_any(Behaviour::NEXT) {
            self.arrive(join);
        }
        self.values.variables.rewind(mark);
        behaviour
    }

    fn arrive(&mut self, join: Join) {
        self.values.variables.arrive(join, &mut self.values.graph);
    }

    fn diverge(&mut self, condition: Handle<Expression>) -> Node {
        let condition = self.values.condition(condition);
        self.control = self.values.graph.merge([condition, self.control]);
        self.control
    }

    fn statement(&mut self, statement: &Statement, span: Span, targets: Targets) -> Behaviour {
        match *statement {
            Statement::Block(ref block) => self.block(block, targets),
            Statement::If {
                condition,
                ref accept,
                ref reject,
            } => self.if_chain(condition, accept, reject, targets),
            Statement::Switch {
                selector,
                ref cases,
            } => self.switch(selector, cases, targets),
            Statement::Loop {
                ref body,
                ref continuing,
                break_if,
            } => self.repeat(body, continuing, break_if, targets),
            Statement::Break => {
                self.arrive(targets.on_break);
                Behaviour::BREAK
            }
            Statement::Continue => {
                self.arrive(targets.on_continue);
                Behaviour::CONTINUE
            }
            Statement::Return { value } => {
                if let Some(value) = value {
                    self.values
                        .graph
                        .depend(self.result, self.values.node(value));
                    self.values.graph.depend(self.result, self.control);
                }
                self.arrive(targets.on_return);
                Behaviour::RETURN
            }
            _ => {
                self.straight_line(statement, span);
                Behaviour::NEXT
            }
        }
    }

    /// Takes all of an `else if` chain in one loop, since nothing limits how deep naga nests it.
    fn if_chain<'b>(
        &mut self,
        mut condition: Handle<Expression>,
        mut accept: &'b Block,
        mut reject: &'b Block,
        targets: Targets,
    ) -> Behaviour {
        let mut branches = Branches::new(self.control);
        let join = self.values.variables.open_join();
        loop {
            let inside = self.diverge(condition);
            branches.add(self.arm(accept, join, targets), self.control);
            self.control = inside;
            let Some(Statement::If {
                condition: next,
                accept: then,
                reject: otherwise,
            }) = reject.last()
            else {
                branches.add(self.arm(reject, join, targets), self.control);
                break;
            };
            let lead_in = self.sequence(reject, reject.len() - 1, targets);
            branches.add(lead_in.without(Behaviour::NEXT), self.control);
            if !lead_in.has_any(Behaviour::NEXT) {
                break;
            }
            (condition, accept, reject) = (*next, then, otherwise);
        }
        self.reconverge(branches)
    }

    fn switch(
        &mut self,
        selector: Handle<Expression>,
        cases: &[SwitchCase],
        targets: Targets,
    ) -> Behaviour {
        let mut branches = Branches::new(self.control);
        let join = self.values.variables.open_join();
        let targets = Targets {
            on_break: join,
            ..targets
        };
        let inside = self.diverge(selector);
        // In WGSL, only the empty cases that naga makes of `case 1, 2` fall through.
        for case in cases.iter().filter(|case| !case.fall_through) {
            self.control = inside;
            branches.add(self.arm(&case.body, join, targets), self.control);
        }
        branches.behaviour = branches.behaviour.catch_break();
        self.reconverge(branches)
    }

    fn reconverge(&mut self, branches: Branches) -> Behaviour {
        self.values.variables.close_join();
        self.control = if branches.behaviour == Behaviour::NEXT {
            branches.before
        } else {
            self.values
                .graph
                .merge(branches.jumping.into_iter().chain([branches.before]))
        };
        branches.behaviour
    }

    fn repeat(
        &mut self,
        body: &Block,
        continuing: &Block,
        break_if: Option<Handle<Expression>>,
        targets: Targets,
    ) -> Behaviour {
        let before = self.control;
        let top = self.values.graph.merge([before]);
        self.control = top;
        let mut carried = Vec::new();
        for variable in self.assigned_in([body, continuing]) {
            let at_top = self
                .values
                .graph
                .merge([self.values.variables.get(variable)]);
            self.values.variables.set(variable, at_top);
            carried.push((variable, at_top));
        }

        let on_break = self.values.variables.open_join();
        let on_continue = self.values.variables.open_join();
        let targets = Targets {
            on_break,
            on_continue,
            ..targets
        };
        let mut behaviour = self.arm(body, on_continue, targets);
        self.values.variables.close_join();

        let again = Behaviour::NEXT | Behaviour::CONTINUE;
        if behaviour.has_any(again) {
            self.block(continuing, targets);
            if let Some(condition) = break_if {
                self.diverge(condition);
                self.arrive(on_break);
                behaviour |= Behaviour::BREAK;
            }
            self.values.graph.depend(top, self.control);
            for (variable, at_top) in carried {
                self.values
                    .graph
                    .depend(at_top, self.values.variables.get(variable));
            }
        }
        self.values.variables.close_join();
        if !behaviour.has_any(Behaviour::RETURN) {
            self.control = before;
        }
        behaviour.without(again).catch_break()
    }

    fn assigned_in(&self, blocks: [&Block; 2]) -> BTreeSet<Variable> {
        blocks
            .into_iter()
            .flat_map(nested_statements)
            .flat_map(|(statement, _)| match statement {
                Statement::Store { pointer, .. } => std::slice::from_ref(pointer),
                Statement::Call { arguments, .. } => arguments,
                _ => &[],
            })
            .filter_map(|&pointer| self.values.variable(pointer))
            .collect()
    }

    fn straight_line(&mut self, statement: &Statement, span: Span) {
        let is_subgroup = self.values.among == Among::Subgroup;
        match *statement {
            Statement::Emit(ref range) => {
                for handle in range.clone() {
                    self.values.evaluate(handle);
                    if is_subgroup && self.values.is_tiles(handle) {
                        self.tile_expression(handle);
                    }
                }
            }
            Statement::CooperativeStore { target, data } if is_subgroup => {
                self.tile_access(["coopStore", "coopStoreT"], data, &[target], span);
            }
            Statement::SubgroupBallot { result, .. }
            | Statement::SubgroupCollectiveOperation {
                collective_op: CollectiveOperation::Reduce,
                result,
                ..
            }
            | Statement::SubgroupGather {
                mode: GatherMode::BroadcastFirst | GatherMode::Broadcast(_),
                result,
                ..
            } if is_subgroup => self.values.define(result, self.control),
            Statement::Store { pointer, value } => {
                if is_subgroup
                    && (self.values.is_tiles(value) || self.values.has_private_tiles(pointer))
                {
                    self.tile_operation("=", &[pointer, value], span);
                }
                self.values
                    .assign(pointer, self.values.node(value), self.control);
            }
            Statement::Call {
                function,
                ref arguments,
                result,
            } => {
                self.call(&self.callees[function.index()], arguments, result, span);
            }
            Statement::ControlBarrier(barrier) => {
                if let Some(builtin) = workgroup_barrier_name(barrier) {
                    self.require(self.control, Subject::Control, builtin, span);
                }
            }
            Statement::WorkGroupUniformLoad { pointer, .. } => {
                let builtin = "workgroupUniformLoad";
                self.require(self.control, Subject::Control, builtin, span);
                self.require(self.values.node(pointer), Subject::Pointer, builtin, span);
            }
            Statement::Atomic {
                result: Some(result),
                ..
            }
            | Statement::SubgroupBallot { result, .. }
            | Statement::SubgroupBallotFindBit { result, .. }
            | Statement::SubgroupCollectiveOperation { result, .. }
            | Statement::SubgroupGather { result, .. }
            | Statement::RayQuery {
                fun: naga::RayQueryFunction::Proceed { result },
                ..
            } => {
                self.values.define_varying(result);
            }
            _ => {}
        }
    }

    fn tile_expression(&mut self, handle: Handle<Expression>) {
        let expressions = &self.values.function.expressions;
        let span = expressions.get_span(handle);
        match expressions[handle] {
            Expression::CooperativeLoad { data, .. } => {
                self.tile_access(["coopLoad", "coopLoadT"], data, &[], span);
            }
            Expression::CooperativeMultiplyAdd { a, b, c } => {
                self.tile_operation("coopMultiplyAdd", &[a, b, c], span);
            }
            Expression::Binary { op, left, right } => {
                let name = match op {
                    BinaryOperator::Add => "+",
                    BinaryOperator::Subtract => "-",
                    _ => "*",
                };
                self.tile_operation(name, &[left, right], span);
            }
            _ => {}
        }
    }

    fn tile_operation(&mut self, name: &'static str, operands: &[Handle<Expression>], span: Span) {
        self.require(self.control, Subject::TileControl, name, span);
        let subject = Subject::TileOperand("must be given the same operands by the whole subgroup");
        for &operand in operands {
            self.require(self.values.node(operand), subject, name, span);
        }
    }

    /// `names` are those of the column-major form and the row-major one.
    fn tile_access(
        &mut self,
        names: [&'static str; 2],
        data: CooperativeData,
        stored: &[Handle<Expression>],
        span: Span,
    ) {
        let name = names[usize::from(data.row_major)];
        self.tile_operation(name, stored, span);
        for (operand, message) in [
            (
                data.pointer,
                "must be given the same pointer by the whole subgroup",
            ),
            (
                data.stride,
                "must be given the same stride by the whole subgroup",
            ),
        ] {
            self.require(
                self.values.node(operand),
                Subject::TileOperand(message),
                name,
                span,
            );
        }
    }

    fn require(&mut self, node: Node, subject: Subject, builtin: &'static str, barrier: Span) {
        self.needs.push((
            node,
            Need {
                builtin,
                barrier,
                subject,
                call: None,
                condition: None,
            },
        ));
    }

    fn call(
        &mut self,
        callee: &Summary,
        arguments: &[Handle<Expression>],
        result: Option<Handle<Expression>>,
        span: Span,
    ) {
        let inputs: Vec<_> = arguments
            .iter()
            .map(|&argument| self.values.contents(argument))
            .collect();
        let of_control = callee.control.map(|need| (self.control, need));
        let of_inputs = callee
            .parameters
            .iter()
            .map(|&(index, need)| (inputs[index], need));
        for (node, need) in of_control.into_iter().chain(of_inputs) {
            self.needs.push((
                node,
                Need {
                    call: Some(span),
                    ..need
                },
            ));
        }
        if let Some(result) = result {
            let node = self.output(&callee.result, &inputs);
            self.values.define(result, node);
        }
        for (index, output) in &callee.contents {
            let node = self.output(output, &inputs);
            self.values.assign(arguments[*index], node, self.control);
        }
    }

    fn output(&mut self, output: &Output, inputs: &[Node]) -> Node {
        let graph = &mut self.values.graph;
        match output {
            Output::Varying(source) => graph.add(Role::Varying(*source), []),
            Output::FromParameters(indexes) => {
                graph.merge(indexes.iter().map(|&index| inputs[index]))
            }
        }
    }
}

/// The arms of an `if` or `switch` so far.
struct Branches {
    before: Node,
    behaviour: Behaviour,
    /// Control flow at the end of each arm that may jump away. The other arms cannot keep
    /// invocations apart.
    jumping: Vec<Node>,
}

impl Branches {
    fn new(before: Node) -> Self {
        Self {
            before,
            behaviour: Behaviour::NONE,
            jumping: Vec::new(),
        }
    }

    fn add(&mut self, behaviour: Behaviour, end: Node) {
        self.behaviour |= behaviour;
        if behaviour.without(Behaviour::NEXT) != Behaviour::NONE {
            self.jumping.push(end);
        }
    }
}

/// `None` for `subgroupBarrier`, which does not wait for the whole workgroup.
fn workgroup_barrier_name(barrier: Barrier) -> Option<&'static str> {
    [
        (Barrier::WORK_GROUP, "workgroupBarrier"),
        (Barrier::STORAGE, "storageBarrier"),
        (Barrier::TEXTURE, "textureBarrier"),
    ]
    .into_iter()
    .find_map(|(flag, name)| barrier.contains(flag).then_some(name))
}
