//! What callers need to know of a function, and the diagnostic when a barrier's needs are not met.

use naga::Span;

use super::graph::{Graph, Node, Reach, Remark};
use crate::diagnostic::Diagnostic;

const FOR_SUBGROUP: &str = "use only what the whole subgroup shares: `subgroup_id`, `workgroup_id`, a \
    uniform or read-only buffer, or the result of `subgroupBroadcastFirst`";

/// The specification's tags for one function.
pub(super) struct Summary {
    /// Set when the function reaches a barrier, and so must be called in uniform control flow.
    pub control: Option<Need>,
    /// The parameters that must be uniform.
    pub parameters: Vec<(usize, Need)>,
    pub result: Output,
    /// What each pointer to function memory holds after the call, by parameter.
    pub contents: Vec<(usize, Output)>,
}

/// A value that a call hands back. It also depends on the control flow at the call.
pub(super) enum Output {
    Varying(Remark),
    FromParameters(Vec<usize>),
}

impl Output {
    pub fn of(graph: &Graph, node: Node) -> Self {
        match graph.search().reach(node) {
            Reach::Varying(source, _) => Self::Varying(source),
            Reach::Parameters(found) => {
                Self::FromParameters(found.into_iter().map(|(index, _)| index).collect())
            }
        }
    }
}

/// Why something must be uniform.
#[derive(Clone, Copy)]
pub(super) struct Need {
    pub builtin: &'static str,
    pub barrier: Span,
    pub subject: Subject,
    /// The outermost call so far on the way to the barrier.
    pub call: Option<Span>,
    /// The condition nearest to the barrier, once the search has passed one.
    pub condition: Option<Remark>,
}

#[derive(Clone, Copy)]
pub(super) enum Subject {
    Control,
    /// The argument of `workgroupUniformLoad`.
    Pointer,
    /// The control flow at an operation on cooperative matrices.
    TileControl,
    /// What is said of one of its operands, such as "must be given the same stride".
    TileOperand(&'static str),
}

/// Refuses the first need that cannot be met, or tells which of them fall on the parameters.
pub(super) fn resolve(
    graph: &Graph,
    needs: &[(Node, Need)],
) -> Result<Vec<(usize, Need)>, Diagnostic> {
    let mut search = graph.search();
    let mut parameters = Vec::new();
    for &(node, need) in needs {
        match search.reach(node) {
            Reach::Varying(source, condition) => return Err(need.past(condition).report(source)),
            Reach::Parameters(found) => parameters.extend(
                found
                    .into_iter()
                    .map(|(index, condition)| (index, need.past(condition))),
            ),
        }
    }
    Ok(parameters)
}

impl Need {
    fn past(self, condition: Option<Remark>) -> Self {
        Self {
            condition: self.condition.or(condition),
            ..self
        }
    }

    fn report(self, source: Remark) -> Diagnostic {
        let (message, remark, advice) = match self.subject {
            Subject::Control => (
                "must be called in uniform control flow",
                "some invocations of a workgroup may not get here with the others",
                "move the call out of the branch or loop and ahead of any early exit, or base the \
                 condition on what the whole workgroup shares: `workgroup_id`, a uniform or \
                 read-only buffer, or the result of `workgroupUniformLoad`",
            ),
            Subject::Pointer => (
                "must be given a uniform pointer",
                "invocations of a workgroup may pass different pointers",
                "use an index that the whole workgroup shares, or call `workgroupBarrier` and then \
                 read the variable in the ordinary way",
            ),
            Subject::TileControl => (
                "must be reached by the whole subgroup, since it works on a cooperative matrix",
                "some invocations of a subgroup may not get here with the others",
                FOR_SUBGROUP,
            ),
            Subject::TileOperand(message) => (
                message,
                "invocations of a subgroup may disagree here",
                FOR_SUBGROUP,
            ),
        };
        let mut diagnostic =
            Diagnostic::new(format!("`{}` {message}", self.builtin)).label(self.barrier, remark);
        if let Some(call) = self.call {
            diagnostic = diagnostic.label(call, "it is reached through this call");
        }
        if let Some(condition) = self.condition {
            diagnostic = diagnostic.label(condition.span, condition.text);
        }
        diagnostic.label(source.span, source.text).note(advice)
    }
}
