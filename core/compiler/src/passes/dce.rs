//! Dead-code elimination: removes the values that no effect depends on, loop parameters and scope
//! results included.

use std::collections::HashMap;

use smallvec::SmallVec;

use crate::ir::{Block, Each, Exit, Label, Program, Scope, ScopeKind, StmtKind, Value, Var};

pub(super) fn run(program: &mut Program) {
    let mut graph = Graph {
        inputs: vec![SmallVec::new(); program.vars as usize],
        needed: Vec::new(),
        results: HashMap::new(),
    };
    graph.block(&program.body, &[]);

    let mut live = vec![false; program.vars as usize];
    while let Some(value) = graph.needed.pop() {
        if let Some(var) = value.var().filter(|var| !live[var.id as usize]) {
            live[var.id as usize] = true;
            graph
                .needed
                .extend_from_slice(&graph.inputs[var.id as usize]);
        }
    }
    let is_live = |var: &Var| live[var.id as usize];
    let keep_for = |values: &mut Vec<Value>, receivers: &mut dyn Iterator<Item = Var>| {
        values.retain(|_| receivers.next().is_some_and(|var| is_live(&var)));
    };

    program.body.walk_blocks_mut(&mut |block| {
        if let Exit::Break(label, values) = &mut block.exit {
            keep_for(
                values,
                &mut graph.results.get(label).into_iter().flatten().copied(),
            );
        }
        block.stmts.retain_mut(|stmt| match &mut stmt.kind {
            kind if is_pure(kind) => stmt.results().iter().any(is_live),
            StmtKind::Scope(scope) => {
                scope.results.retain(is_live);
                if let ScopeKind::Loop(params, body) = &mut scope.kind {
                    if let Exit::Continue(next) = &mut body.exit {
                        keep_for(next, &mut params.iter().map(|param| param.0));
                    }
                    params.retain(|(param, _)| is_live(param));
                }
                true
            }
            _ => true,
        });
    });
}

/// Whether it has no effect but its results.
fn is_pure(kind: &StmtKind) -> bool {
    match kind {
        StmtKind::Tile(results, ..) => !results.is_empty(),
        _ => matches!(kind, StmtKind::Let(..) | StmtKind::Load(..)),
    }
}

struct Graph {
    /// By variable, the values that it is made from.
    inputs: Vec<SmallVec<[Value; 4]>>,
    /// The values that effects and branches use.
    needed: Vec<Value>,
    results: HashMap<Label, Vec<Var>>,
}

impl Graph {
    fn block(&mut self, block: &Block, params: &[(Var, Value)]) {
        for stmt in &block.stmts {
            match &stmt.kind {
                kind if is_pure(kind) => {
                    for var in stmt.results() {
                        self.inputs[var.id as usize] = stmt.operands();
                    }
                }
                StmtKind::Scope(scope) => self.scope(scope),
                _ => self.needed.extend(stmt.operands()),
            }
        }
        let receivers = match &block.exit {
            Exit::Break(label, _) => self.results.get(label).cloned().unwrap_or_default(),
            _ => params.iter().map(|param| param.0).collect(),
        };
        for (var, &value) in receivers.iter().zip(block.exit.operands()) {
            self.inputs[var.id as usize].push(value);
        }
    }

    fn scope(&mut self, scope: &Scope) {
        self.results.insert(scope.label, scope.results.clone());
        if let ScopeKind::If(value, ..) | ScopeKind::Each(Each::Invocation(value), _) = scope.kind {
            self.needed.push(value);
        }
        for &(param, first) in scope.params() {
            self.inputs[param.id as usize].push(first);
        }
        scope
            .blocks()
            .for_each(|block| self.block(block, scope.params()));
    }
}

#[cfg(test)]
mod tests {
    use crate::passes::testing::{assert_pass, raw_after};

    #[test]
    fn a_parameter_that_only_feeds_itself_goes() {
        let body = "var sum = 0u; for (var i = 0u; i < n; i++) { sum += data[i]; other[i] = i; }";
        assert_pass!(raw_after("mem2reg", body), super::run);
    }
}
