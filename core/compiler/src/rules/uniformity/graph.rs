//! What each value and each point of control in one function depends on.

use std::collections::VecDeque;

use naga::Span;

/// A value or a point of control. It is uniform if all that it depends on is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Node(usize);

impl Node {
    /// Depends on nothing.
    pub const UNIFORM: Self = Self(0);
}

/// A place in the source and what a diagnostic would say about it.
#[derive(Clone, Copy)]
pub(super) struct Remark {
    pub span: Span,
    pub text: &'static str,
}

#[derive(Clone, Copy)]
pub(super) enum Role {
    /// Only passes on what it depends on.
    Merge,
    /// Steers control flow.
    Condition(Remark),
    /// Can differ between invocations, whatever the caller does.
    Varying(Remark),
    /// A parameter's value, or on entry the contents behind a pointer to function memory.
    Parameter(usize),
}

pub(super) struct Graph {
    nodes: Vec<(Role, Vec<Node>)>,
}

impl Graph {
    pub fn new() -> Self {
        Self {
            nodes: vec![(Role::Merge, Vec::new())],
        }
    }

    pub fn add(&mut self, role: Role, inputs: impl IntoIterator<Item = Node>) -> Node {
        let inputs = inputs.into_iter().filter(|&input| input != Node::UNIFORM);
        self.nodes.push((role, inputs.collect()));
        Node(self.nodes.len() - 1)
    }

    /// A new node, so more inputs can be given to it later.
    pub fn merge(&mut self, inputs: impl IntoIterator<Item = Node>) -> Node {
        self.add(Role::Merge, inputs)
    }

    pub fn varying(&mut self, span: Span, text: &'static str) -> Node {
        self.add(Role::Varying(Remark { span, text }), [])
    }

    pub fn depend(&mut self, node: Node, input: Node) {
        self.nodes[node.0].1.push(input);
    }

    pub fn search(&self) -> Search<'_> {
        Search {
            graph: self,
            visited: vec![false; self.nodes.len()],
        }
    }
}

/// Searches that share their visited nodes, so that together they take linear time.
pub(super) struct Search<'a> {
    graph: &'a Graph,
    visited: Vec<bool>,
}

/// What a node depends on. Each finding comes with the first condition on the way to it.
pub(super) enum Reach {
    Varying(Remark, Option<Remark>),
    Parameters(Vec<(usize, Option<Remark>)>),
}

impl Search<'_> {
    /// Breadth first, so that the nearest cause is the one reported. Leaves out what an earlier
    /// call found.
    pub fn reach(&mut self, start: Node) -> Reach {
        let mut parameters = Vec::new();
        let mut queue = VecDeque::from([(start, None)]);
        while let Some((node, mut condition)) = queue.pop_front() {
            if std::mem::replace(&mut self.visited[node.0], true) {
                continue;
            }
            let (role, inputs) = &self.graph.nodes[node.0];
            match *role {
                Role::Merge => {}
                Role::Condition(remark) => condition = condition.or(Some(remark)),
                Role::Varying(source) => return Reach::Varying(source, condition),
                Role::Parameter(index) => parameters.push((index, condition)),
            }
            queue.extend(inputs.iter().map(|&input| (input, condition)));
        }
        Reach::Parameters(parameters)
    }
}
