//! The sizes past which the compiler refuses a kernel, or changes how it runs.

/// Bytes of WGSL, all files together.
pub const SOURCE_BYTES: usize = 4 << 20;

/// Functions, variables, constants and types at module scope.
pub const DECLARATIONS: usize = 16_384;

/// Operators along one path through an expression. A comma starts a new path.
pub const EXPRESSION_OPERATORS: usize = 4096;

/// Nested blocks, where each `else if`, and after inlining each call, is one more.
pub const NESTING: usize = 1024;

/// Expressions, statements and scalars handled once every call is inlined.
pub const INLINED_SIZE: usize = 2_000_000;

/// Bytes of constants that are read again, all together, to evaluate the calls that naga cannot.
pub const PROBE_BYTES: usize = 16 << 20;

/// Bytes of function and private arrays that one invocation indexes at run time.
pub const PRIVATE_BYTES: u64 = 256 << 10;

/// Invocations in a workgroup. No GPU takes more.
pub const WORKGROUP_INVOCATIONS: u64 = 1024;

/// IR statements above which the CPU interprets a kernel. They are counted once it is split at its
/// barriers, which can multiply them.
pub const CPU_STATEMENTS: usize = 1 << 20;

/// The words of the largest buffer whose atomics a CPU thread applies to a copy of its own.
pub const PRIVATISED_WORDS: usize = 4096;

/// The lanes of the widest CPU register.
pub const REGISTER_LANES: u32 = 16;

/// The most invocations in a gang, which may fill several registers.
pub const MAX_GANG: u32 = 32;
