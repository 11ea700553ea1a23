//! A whole kernel: its memory, its functions and its entry point.

use crate::choices::{Choices, Edits, Role};
use crate::generator::{Context, Function, Generator, Jump, Kind, Phase};
use crate::statement::{ATOMIC_OPERATIONS, ATOMICS_EACH};
use crate::types::{
    I16, I64, IVEC3, MEMBERS, RECORD_WORDS, Scalar, Type, U16, U32, U64, UVEC2, UVEC3, UVEC4,
};
use crate::{Extensions, GUARDED, Sample};

/// Whole and partial gangs and warps, and rows that do and do not divide into gangs.
const WORKGROUP_SIZES: &[[u32; 3]] = &[
    [1, 1, 1],
    [3, 1, 1],
    [8, 1, 1],
    [13, 1, 1],
    [16, 1, 1],
    [32, 1, 1],
    [33, 1, 1],
    [64, 1, 1],
    [70, 1, 1],
    [4, 4, 1],
    [8, 3, 1],
    [16, 2, 1],
    [24, 2, 1],
    [3, 5, 1],
    [1, 7, 1],
    [2, 3, 4],
    [8, 2, 2],
];
const GRIDS: &[[u32; 3]] = &[[1, 1, 1], [2, 1, 1], [3, 1, 1], [1, 2, 1], [2, 1, 2]];

const ATOMICS: u32 = ATOMICS_EACH * ATOMIC_OPERATIONS.len() as u32;
const RECORDS: u32 = 7;
const ROW: Type = Type::Array(&U32, 3);

impl Generator {
    pub(crate) fn sample(seed: u64, allowed: Extensions, edits: Edits) -> Sample {
        let mut g = Self {
            choose: Choices::new(seed, edits),
            text: String::new(),
            indent: 0,
            names: 0,
            index_depth: 0,
            variables: Vec::new(),
            functions: Vec::new(),
            context: Context::default(),
            lanes: 0,
            extensions: Extensions::default(),
            has_subgroup_lane: false,
            barrier: "workgroupBarrier();",
        };
        let size = g
            .node(Role::Other, 0, |g, _| g.choose.pick(WORKGROUP_SIZES))
            .unwrap_or([2, 1, 1]);
        let groups = g
            .node(Role::Other, 0, |g, _| g.choose.pick(GRIDS))
            .unwrap_or([1; 3]);
        g.lanes = size.iter().product();
        let invocations = g.lanes * groups.iter().product::<u32>();
        g.extensions = g.some_of(allowed);
        g.has_subgroup_lane = g.extensions.subgroups && size[0] == g.lanes;

        g.globals(invocations);
        g.extension_globals(invocations);
        for _ in 0..g.choose.below(3) {
            g.node(Role::Other, 0, |g, _| g.function());
        }
        g.entry_point(size, invocations);
        let wgsl = g.declarations() + &g.text;

        // In words.
        let lengths = [
            ("params", 4),
            ("input", input_len(invocations)),
            ("records", RECORDS * RECORD_WORDS),
            ("traces", invocations),
            ("output", invocations * 2),
            ("rows", invocations * 3),
            ("results", invocations * RECORD_WORDS),
            ("totals", ATOMICS),
            ("cells", invocations),
        ];
        // These have the bits in each number too.
        let other_widths = [
            ("shorts", invocations, 16),
            ("short_output", invocations, 16),
            ("short_triples", invocations * 2, 16),
            ("longs", invocations * 4, 64),
            ("long_pairs", invocations * 4, 64),
            ("long_totals", ATOMICS * 2, 64),
            ("long_cells", invocations * 2, 64),
        ];
        let lengths = lengths.map(|(name, len)| (name, len, 32));
        let bindings = lengths
            .into_iter()
            .chain(other_widths)
            .map(|(name, len, bits)| {
                let mut numbers = Choices::new(g.choose.next(), Edits::new());
                (name, numbers.memory(len, bits))
            });
        let bindings = bindings.collect();
        let Choices { edits, nodes, .. } = g.choose;
        Sample {
            seed,
            wgsl,
            groups,
            bindings,
            allowed,
            invocations,
            edits,
            nodes,
        }
    }

    /// Leaves out most extensions, so that many kernels have few types and shrinking can drop each.
    fn some_of(&mut self, allowed: Extensions) -> Extensions {
        let mut keeps = |is_allowed: bool, chance| {
            let is_kept = self.node(Role::Other, 0, |g, _| g.choose.percent(chance));
            is_allowed && is_kept == Some(true)
        };
        let i64 = keeps(allowed.i64, 35);
        Extensions {
            f16: keeps(allowed.f16, 20),
            f64: keeps(allowed.f64, 20),
            i16: keeps(allowed.i16, 25),
            i64,
            i64_atomics: keeps(allowed.i64_atomics && i64, 50),
            subgroups: keeps(allowed.subgroups, 30),
        }
    }

    fn extension_globals(&mut self, invocations: u32) {
        let counts = format!("atomicLoad(&long_counts[{}])", self.choose.below(ATOMICS));
        let Extensions {
            i16,
            i64,
            i64_atomics,
            ..
        } = self.extensions;
        let (lanes, tile) = (self.lanes, self.extension_tile_type());
        let globals = [
            (i16, self.named("shorts[id]", I16)),
            (
                i16,
                self.named("shorts", Type::Array(&I16, invocations * 2))
                    .uniform(true),
            ),
            (i16, self.named("short_output[id]", U16).kind(Kind::Global)),
            (
                i16,
                self.named("short_triples[id]", Type::Vector(Scalar::I16, 3))
                    .kind(Kind::Global),
            ),
            (i64, self.named("longs[id]", U64)),
            (
                i64,
                self.named("longs", Type::Array(&U64, invocations * 2))
                    .uniform(true),
            ),
            (
                i64,
                self.named("long_pairs[id]", Type::Vector(Scalar::I64, 2))
                    .kind(Kind::Global),
            ),
            (
                i64_atomics,
                self.named(counts, I64).during(Phase::ReadOthers),
            ),
            (
                *tile != U32,
                self.named("other_tile[lane]", *tile)
                    .kind(Kind::Global)
                    .during(Phase::WriteOwn),
            ),
            (
                *tile != U32,
                self.named("other_tile", Type::Array(tile, lanes))
                    .during(Phase::ReadOthers),
            ),
        ];
        let enabled = globals.into_iter().filter(|(is_enabled, _)| *is_enabled);
        self.variables.extend(enabled.map(|(_, variable)| variable));
    }

    /// The element of `other_tile`, which is not used if that is `u32`.
    fn extension_tile_type(&self) -> &'static Type {
        let scalars = self.extensions.scalars();
        let at = self.lanes as usize % scalars.len().max(1);
        scalars.get(at).map_or(&U32, |it| it.as_element())
    }

    fn globals(&mut self, invocations: u32) {
        use Phase::{ReadOthers, WriteOwn};
        let (lanes, last) = (self.lanes, invocations - 1);
        let (linear, other) = match self.choose.below(3) {
            0 => ("id".to_owned(), format!("id + {invocations}u")),
            1 => ("id".to_owned(), format!("{}u - id", invocations + last)),
            _ => ("id * 2u".to_owned(), "id * 2u + 1u".to_owned()),
        };
        let own = self
            .choose
            .pick(&["lane", "lane", "LANES - 1u - lane", "(lane + 1u) % LANES"]);
        let counts = [0, 1].map(|_| self.choose.below(4 * ATOMICS_EACH));
        let mut globals = vec![
            // Twice, to be picked more often.
            self.named("lane", U32).below(lanes),
            self.named("lane", U32).below(lanes),
            self.named("id", U32).below(invocations),
            self.named("input[id]", U32),
            self.named("params", UVEC4).uniform(true),
            self.named("input", Type::Array(&U32, input_len(invocations)))
                .uniform(true),
            self.named("records", Type::Array(&Type::Record, RECORDS))
                .uniform(true),
            self.named("spare", Type::Array(&UVEC2, 2))
                .kind(Kind::Global),
            self.named(format!("output[{linear}]"), U32)
                .kind(Kind::Global),
            self.named(format!("output[{other}]"), U32)
                .kind(Kind::Global),
            self.named("results[id]", Type::Record).kind(Kind::Global),
            self.named(format!("tile[{own}]"), U32)
                .kind(Kind::Global)
                .during(WriteOwn),
            self.named("points[lane]", IVEC3)
                .kind(Kind::Global)
                .during(WriteOwn),
            self.named("tile", Type::Array(&U32, lanes))
                .during(ReadOthers),
            self.named("points", Type::Array(&IVEC3, lanes))
                .during(ReadOthers),
        ];
        globals.extend(counts.map(|at| {
            self.named(format!("atomicLoad(&counts[{at}])"), U32)
                .during(ReadOthers)
        }));
        let row = self.named("rows[id]", ROW).kind(Kind::Global);
        if self.choose.percent(20) {
            self.barrier = "storageBarrier(); workgroupBarrier();";
            let neighbour = self.named("rows[id - lane + (lane + 1u) % LANES]", ROW);
            globals.extend([row.during(WriteOwn), neighbour.during(ReadOthers)]);
        } else {
            globals.push(row);
        }
        self.variables = globals;
    }

    fn function(&mut self) {
        let (uniform, result) = (self.choose.percent(35), self.any_type());
        let phase = (self.choose.percent(40) || uniform).then_some(Phase::WriteOwn);
        let context = Context {
            uniform,
            phase,
            result: Some(result),
            ..Context::default()
        };
        let [any, pointee] = [0, 1].map(|_| self.any_type());
        let mut parameters = vec![
            self.fresh(U32).uniform(true),
            self.fresh(any),
            self.fresh(pointee).kind(Kind::Local),
        ];
        parameters.retain(|_| self.choose.percent(65));
        let mut declared = Vec::new();
        for parameter in &mut parameters {
            let (name, ty) = (parameter.text.clone(), parameter.ty);
            if parameter.kind == Kind::Local {
                declared.push(format!("{name}: ptr<function, {ty}>"));
                parameter.text = format!("(*{name})");
            } else {
                declared.push(format!("{name}: {ty}"));
            }
        }
        let (name, key) = (format!("f{}", self.functions.len()), self.choose.next());
        self.line(format!("fn {name}({}) -> {result} {{", declared.join(", ")));
        self.scoped(context, |g| {
            g.variables.extend(parameters.clone());
            let size = 1 + g.choose.below(4);
            g.body(size);
        });
        self.functions.push(Function {
            name,
            key,
            parameters,
            context,
        });
    }

    fn entry_point(&mut self, [x, y, z]: [u32; 3], invocations: u32) {
        self.line(format!("@compute @workgroup_size({x}, {y}, {z})"));
        self.line("fn main(@builtin(local_invocation_index) index: u32,");
        self.line(
            "    @builtin(local_invocation_id) local: vec3u, @builtin(workgroup_id) group: vec3u,",
        );
        if self.has_subgroup_lane {
            self.line("    @builtin(subgroup_invocation_id) index_in_subgroup: u32,");
        }
        self.line("    @builtin(global_invocation_id) global: vec3u, @builtin(num_workgroups) n: vec3u) {");
        self.line("lane = index;");
        if self.has_subgroup_lane {
            self.line("subgroup_lane = index_in_subgroup;");
        }
        self.line("id = lane + LANES * (group.x + n.x * (group.y + n.y * group.z));");
        self.context = Context {
            uniform: true,
            phase: Some(Phase::WriteOwn),
            ..Context::default()
        };
        let ids = [
            self.named("local.x", U32).below(x),
            self.named("local.y", U32).below(y),
            self.named("global.x", U32).below(invocations),
            self.named("global", UVEC3),
            self.named("group", UVEC3).uniform(true),
        ];
        self.variables.extend(ids);
        let size = 4 + self.choose.below(9);
        self.body(size);
    }

    /// A function's statements and its end. Barriers come before any return that only some take.
    fn body(&mut self, size: u32) {
        let first = self.variables.len();
        for _ in 0..size.div_ceil(5) {
            self.node(Role::Other, 0, |g, _| g.declaration(Kind::Local));
        }
        let apart = self.choose.below(size + 1) * self.choose.below(2);
        self.context.returns = self.context.jump();
        self.statements(size - apart);
        (self.context.uniform, self.context.returns) = (false, Jump::Anybody);
        self.statements(apart);
        self.note_variables(first);
        let last = self.return_statement();
        self.line(last);
        self.line("}");
    }

    /// What the functions need at module scope, and no more.
    fn declarations(&mut self) -> String {
        let members = MEMBERS.map(|(name, ty)| format!("{name}: {ty}")).join(", ");
        let table = self.literal(Type::Array(&U32, 6), &|bits| bits);
        let mut bindings = 0..;
        let mut binding = |space: &str, name: &'static str, ty: &str| {
            let number = bindings.next().unwrap_or_default();
            (
                name,
                format!("@group(0) @binding({number}) var<{space}> {name}: {ty};"),
            )
        };
        let (writable, atomics) = (
            "storage, read_write",
            format!("array<atomic<u32>, {ATOMICS}>"),
        );
        let candidates = [
            (
                "note",
                "fn note(x: u32) { trace = trace * 31u + x; }".to_owned(),
            ),
            ("known", "fn known(x: u32) -> u32 { return x; }".to_owned()),
            ("one", "var<private> one = 1u;".to_owned()),
            (
                "spare",
                "var<private> spare: array<vec2<u32>, 2>;".to_owned(),
            ),
            ("tile", "var<workgroup> tile: array<u32, LANES>;".to_owned()),
            (
                "points",
                "var<workgroup> points: array<vec3<i32>, LANES>;".to_owned(),
            ),
            ("counts", format!("var<workgroup> counts: {atomics};")),
            binding("uniform", "params", "vec4<u32>"),
            binding("storage", "input", "array<u32>"),
            binding("storage", "records", "array<Record>"),
            binding(writable, "traces", "array<u32>"),
            binding(writable, "output", "array<u32>"),
            binding(writable, "rows", "array<array<u32, 3>>"),
            binding(writable, "results", "array<Record>"),
            binding(writable, "totals", &atomics),
            binding(writable, "cells", "array<atomic<i32>>"),
            (
                "subgroup_lane",
                "var<private> subgroup_lane: u32;".to_owned(),
            ),
            (
                "other_tile",
                format!(
                    "var<workgroup> other_tile: array<{}, LANES>;",
                    self.extension_tile_type()
                ),
            ),
            (
                "long_counts",
                format!("var<workgroup> long_counts: array<atomic<i64>, {ATOMICS}>;"),
            ),
            binding("storage", "shorts", "array<i16>"),
            binding(writable, "short_output", "array<u16>"),
            binding(writable, "short_triples", "array<vec3<i16>>"),
            binding("storage", "longs", "array<u64>"),
            binding(writable, "long_pairs", "array<vec2<i64>>"),
            binding(
                writable,
                "long_totals",
                &format!("array<atomic<u64>, {ATOMICS}>"),
            ),
            binding(writable, "long_cells", "array<atomic<i64>>"),
            ("TABLE", format!("const TABLE = {table};")),
            ("Record", format!("struct Record {{ {members} }}")),
        ];
        let mut text = format!(
            "{}override {GUARDED} = false;\nconst LANES = {}u;\n",
            self.extensions.directives(),
            self.lanes
        );
        text += "var<private> lane: u32;\nvar<private> id: u32;\nvar<private> trace: u32;\n";
        for (name, declaration) in candidates {
            let mentions = |text: &str| {
                text.split(|c: char| !c.is_alphanumeric() && c != '_')
                    .any(|word| word == name)
            };
            if mentions(&self.text) || mentions(&text) {
                text += &(declaration + "\n");
            }
        }
        text
    }
}

/// Room for a stride of three, and an end that no gang lines up with.
fn input_len(invocations: u32) -> u32 {
    invocations * 3 + 5
}
