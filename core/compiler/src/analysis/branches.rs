//! Finds the branches that decide only values, and no effect.

use std::collections::HashMap;

use crate::ir::{Block, Exit, Label, Program, Scope, ScopeKind, StmtKind};

/// For each `if` whose paths meet again before any effect, the scope at whose end they do. Only that
/// scope's results can show which way it went.
pub(crate) fn without_effects(program: &Program) -> HashMap<Label, Label> {
    let mut walk = Walk {
        position: 0,
        last_effect: 0,
        enclosing: vec![(Label::ROOT, 0)],
        found: HashMap::new(),
    };
    let open = walk.block(&program.body);
    let quiet = open.into_iter().filter(|it| walk.last_effect < it.from);
    walk.found.extend(quiet.map(|it| (it.label, Label::ROOT)));
    walk.found
}

/// An `if` whose paths have not met yet.
struct Open {
    label: Label,
    /// The first position that can run after its test.
    from: usize,
}

struct Walk {
    position: usize,
    last_effect: usize,
    /// Each with the position of the last break to it.
    enclosing: Vec<(Label, usize)>,
    found: HashMap<Label, Label>,
}

impl Walk {
    fn block(&mut self, block: &Block) -> Vec<Open> {
        let mut open = Vec::new();
        for stmt in &block.stmts {
            self.position += 1;
            match &stmt.kind {
                StmtKind::Let(..) | StmtKind::Load(..) => {}
                StmtKind::Scope(scope) => open.extend(self.scope(scope)),
                _ => self.last_effect = self.position,
            }
        }
        self.position += 1;
        if let Exit::Break(label, _) = block.exit
            && let Some(target) = self.enclosing.iter_mut().rfind(|it| it.0 == label)
        {
            target.1 = self.position;
        }
        open
    }

    fn scope(&mut self, scope: &Scope) -> Vec<Open> {
        let (label, from) = (scope.label, self.position);
        self.enclosing.push((label, 0));
        let mut open = Vec::from_iter(scope.blocks().flat_map(|it| self.block(it)));
        self.enclosing.pop();
        match scope.kind {
            ScopeKind::If(..) => open.push(Open { label, from }),
            ScopeKind::Loop(..) => open.iter_mut().for_each(|it| it.from = from),
            _ => {}
        }
        let last_escape = self.enclosing.iter().map(|it| it.1).max().unwrap_or(0);
        open.retain(|it| self.last_effect < it.from);
        let met = open.extract_if(.., |it| last_escape < it.from);
        self.found.extend(met.map(|it| (it.label, label)));
        open
    }
}
