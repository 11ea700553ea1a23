//! What expressions, and the variables that they read, depend on.

use std::collections::BTreeSet;

use naga::valid::FunctionInfo;
use naga::{
    AddressSpace, Binding, BuiltIn, Expression, Function, FunctionArgument, Handle, ImageClass,
    ImageQuery, Module, SampleLevel, StorageAccess, TypeInner,
};

use super::Among;
use super::graph::{Graph, Node, Remark, Role};
use super::variables::{Variable, Variables};
use crate::rules::syntax::{Root, Roots};

const VARIES: &str = "this value can differ between invocations";

/// Who supplies a function's arguments.
#[derive(Clone, Copy)]
pub(super) enum Caller {
    Function,
    Pipeline,
}

pub(super) struct Values<'a> {
    module: &'a Module,
    pub function: &'a Function,
    info: &'a FunctionInfo,
    pub among: Among,
    roots: Roots,
    /// By expression. A pointer's node stands for its indexes, not for what it points to.
    nodes: Vec<Node>,
    pub graph: Graph,
    pub variables: Variables,
}

impl<'a> Values<'a> {
    pub fn new(
        module: &'a Module,
        function: &'a Function,
        info: &'a FunctionInfo,
        caller: Caller,
        among: Among,
    ) -> Self {
        let mut graph = Graph::new();
        // Parameters come first, then locals, whose hoisted initialisers are constant.
        let mut initial: Vec<_> = (0..function.arguments.len())
            .map(|index| graph.add(Role::Parameter(index), []))
            .collect();
        initial.resize(
            initial.len() + function.local_variables.len(),
            Node::UNIFORM,
        );
        let mut values = Self {
            module,
            function,
            info,
            among,
            roots: Roots::new(module, function),
            nodes: vec![Node::UNIFORM; function.expressions.len()],
            graph,
            variables: Variables::new(initial),
        };
        for (handle, expression) in function.expressions.iter() {
            if let Expression::FunctionArgument(index) = *expression {
                values.nodes[handle.index()] = values.parameter(handle, index as usize, caller);
            }
        }
        values
    }

    fn parameter(&mut self, handle: Handle<Expression>, index: usize, caller: Caller) -> Node {
        match caller {
            Caller::Pipeline => {
                varying_input(self.module, &self.function.arguments[index], self.among)
                    .map_or(Node::UNIFORM, |text| self.varying(handle, text))
            }
            // The caller counts the pointer's indexes among its contents.
            Caller::Function if self.points_to_function_memory(index) => Node::UNIFORM,
            Caller::Function => self.variables.get(index),
        }
    }

    pub fn points_to_function_memory(&self, parameter: usize) -> bool {
        let ty = &self.module.types[self.function.arguments[parameter].ty];
        ty.inner.pointer_space() == Some(AddressSpace::Function)
    }

    pub fn node(&self, expression: Handle<Expression>) -> Node {
        self.nodes[expression.index()]
    }

    pub fn define(&mut self, expression: Handle<Expression>, node: Node) {
        self.nodes[expression.index()] = node;
    }

    pub fn define_varying(&mut self, expression: Handle<Expression>) {
        self.nodes[expression.index()] = self.varying(expression, VARIES);
    }

    fn varying(&mut self, expression: Handle<Expression>, text: &'static str) -> Node {
        self.graph
            .varying(self.function.expressions.get_span(expression), text)
    }

    /// The function memory that `pointer` points into, if it does.
    pub fn variable(&self, pointer: Handle<Expression>) -> Option<Variable> {
        match self.roots.of(pointer)? {
            Root::Local(local) => Some(self.function.arguments.len() + local.index()),
            Root::Parameter(index) => self.points_to_function_memory(index).then_some(index),
            Root::Global(_) => None,
        }
    }

    /// The contents behind a pointer to function memory, or else the expression's own value.
    pub fn contents(&mut self, expression: Handle<Expression>) -> Node {
        let node = self.node(expression);
        match self.variable(expression) {
            Some(variable) => self.graph.merge([node, self.variables.get(variable)]),
            None => node,
        }
    }

    pub fn assign(&mut self, pointer: Handle<Expression>, value: Node, control: Node) {
        let Some(variable) = self.variable(pointer) else {
            return;
        };
        let is_partial = matches!(
            self.function.expressions[pointer],
            Expression::Access { .. } | Expression::AccessIndex { .. }
        );
        let kept = is_partial.then(|| self.contents(pointer));
        let assigned = self.graph.merge([value, control].into_iter().chain(kept));
        self.variables.set(variable, assigned);
    }

    /// The value of `expression`, marked as one that steers control flow.
    pub fn condition(&mut self, expression: Handle<Expression>) -> Node {
        let mut remark = Remark {
            span: self.function.expressions.get_span(expression),
            text: "control flow diverges on this condition",
        };
        // naga records no place for a bare use of a local variable.
        if !remark.span.is_defined()
            && let Expression::Load { pointer } = self.function.expressions[expression]
            && let Some(Root::Local(local)) = self.roots.of(pointer)
        {
            remark = Remark {
                span: self.function.local_variables.get_span(local),
                text: "control flow diverges where this variable is the condition",
            };
        }
        self.graph
            .add(Role::Condition(remark), [self.node(expression)])
    }

    pub fn evaluate(&mut self, handle: Handle<Expression>) {
        use Expression as E;
        let node = match self.function.expressions[handle] {
            E::Load { pointer } => self.load(handle, pointer),
            E::AccessIndex { base: operand, .. }
            | E::Splat { value: operand, .. }
            | E::Swizzle {
                vector: operand, ..
            }
            | E::Unary { expr: operand, .. }
            | E::Relational {
                argument: operand, ..
            }
            | E::As { expr: operand, .. }
            | E::Bitcast { expr: operand, .. }
            | E::ArrayLength(operand) => self.node(operand),
            E::Access { base, index } => self.combine([base, index], []),
            E::Binary { left, right, .. } => self.combine([left, right], []),
            E::Select {
                condition,
                accept,
                reject,
            } => self.combine([condition, accept, reject], []),
            E::Math {
                arg,
                arg1,
                arg2,
                arg3,
                ..
            } => self.combine([arg], [arg1, arg2, arg3]),
            E::Compose { ref components, .. } => self.combine(components.iter().copied(), []),
            E::ImageQuery {
                image,
                query: ImageQuery::Size { level },
            } => self.combine([image], [level]),
            E::ImageQuery { image, .. } => self.node(image),
            E::ImageLoad {
                image,
                coordinate,
                array_index,
                sample,
                level,
            } if !self.is_writable_image(image) => {
                self.combine([image, coordinate], [array_index, sample, level])
            }
            E::ImageSample {
                image,
                sampler,
                coordinate,
                array_index,
                depth_ref,
                level,
                ..
            } => {
                let levels = match level {
                    SampleLevel::Zero => [None, None],
                    SampleLevel::Exact(level) => [Some(level), None],
                    SampleLevel::Gradient { x, y } => [Some(x), Some(y)],
                    SampleLevel::Auto | SampleLevel::Bias(_) => return self.define_varying(handle),
                };
                self.combine(
                    [image, sampler, coordinate],
                    [array_index, depth_ref, levels[0], levels[1]],
                )
            }
            // A matrix is one value, however its numbers are shared out.
            E::CooperativeLoad { data, .. } => self.combine([data.pointer, data.stride], []),
            E::CooperativeMultiplyAdd { a, b, c } => self.combine([a, b, c], []),
            // Derivatives, writable textures and ray queries.
            _ => self.varying(handle, VARIES),
        };
        self.define(handle, node);
    }

    fn combine<const N: usize>(
        &mut self,
        operands: impl IntoIterator<Item = Handle<Expression>>,
        optional: [Option<Handle<Expression>>; N],
    ) -> Node {
        let operands = operands.into_iter().chain(optional.into_iter().flatten());
        self.graph
            .merge(operands.map(|operand| self.nodes[operand.index()]))
    }

    fn load(&mut self, load: Handle<Expression>, pointer: Handle<Expression>) -> Node {
        let text = match self.type_of(pointer).pointer_space() {
            Some(AddressSpace::Function | AddressSpace::Uniform | AddressSpace::Immediate) => {
                return self.contents(pointer);
            }
            Some(AddressSpace::Storage { access }) if !access.contains(StorageAccess::STORE) => {
                return self.contents(pointer);
            }
            Some(AddressSpace::Storage { .. }) => {
                "a value read from a `read_write` buffer can differ between invocations"
            }
            Some(AddressSpace::WorkGroup) => {
                "a value read from workgroup memory can differ between invocations"
            }
            // Every store of one is uniform.
            Some(AddressSpace::Private) if self.is_tiles(load) => return self.contents(pointer),
            Some(AddressSpace::Private) => {
                "a value read from a `private` variable can differ between invocations"
            }
            _ => VARIES,
        };
        self.varying(load, text)
    }

    /// Whether it is a cooperative matrix, or an array of them.
    pub fn is_tiles(&self, expression: Handle<Expression>) -> bool {
        let mut ty = self.type_of(expression);
        while let TypeInner::Array { base, .. } = *ty {
            ty = &self.module.types[base].inner;
        }
        matches!(ty, TypeInner::CooperativeMatrix { .. })
    }

    /// Whether `pointer` leads to private memory with a cooperative matrix at any depth.
    pub fn has_private_tiles(&self, pointer: Handle<Expression>) -> bool {
        let TypeInner::Pointer {
            base,
            space: AddressSpace::Private,
        } = *self.type_of(pointer)
        else {
            return false;
        };
        // A type comes after its parts, so this visits each once.
        let mut waiting = BTreeSet::from([base]);
        while let Some(ty) = waiting.pop_last() {
            match &self.module.types[ty].inner {
                TypeInner::CooperativeMatrix { .. } => return true,
                TypeInner::Array { base, .. } => waiting.extend([*base]),
                TypeInner::Struct { members, .. } => waiting.extend(members.iter().map(|it| it.ty)),
                _ => {}
            }
        }
        false
    }

    fn is_writable_image(&self, image: Handle<Expression>) -> bool {
        matches!(
            self.type_of(image),
            TypeInner::Image { class: ImageClass::Storage { access, .. }, .. }
                if access.contains(StorageAccess::STORE)
        )
    }

    fn type_of(&self, expression: Handle<Expression>) -> &TypeInner {
        self.info[expression].ty.inner_with(&self.module.types)
    }
}

/// What to say of an entry point's parameter, if it can differ between invocations.
fn varying_input(
    module: &Module,
    parameter: &FunctionArgument,
    among: Among,
) -> Option<&'static str> {
    let varies = |binding: &Option<Binding>| {
        if *binding == Some(Binding::BuiltIn(BuiltIn::SubgroupId)) {
            return among == Among::Workgroup;
        }
        !matches!(
            binding,
            Some(Binding::BuiltIn(
                BuiltIn::WorkGroupId
                    | BuiltIn::NumWorkGroups
                    | BuiltIn::SubgroupSize
                    | BuiltIn::NumSubgroups
            ))
        )
    };
    match &module.types[parameter.ty].inner {
        TypeInner::Struct { members, .. } => members
            .iter()
            .any(|member| varies(&member.binding))
            .then_some("one member of this input differs between invocations, so WGSL counts all of them as differing"),
        _ => varies(&parameter.binding).then_some("this input differs between invocations"),
    }
}
