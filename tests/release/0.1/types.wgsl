enable f16;

const TILE: u32 = 4;
override SCALE: f32;

struct Body { place: vec3f, mass: f32, tags: vec2u }
struct Counted { count: atomic<u32>, items: array<u32> }
struct Mixed { count: u32, items: array<f32> }

@group(0) @binding(0) var<uniform> body: Body;
@group(0) @binding(1) var<uniform> turn: mat3x3f;
@group(0) @binding(2) var<storage> points: array<vec3f>;
@group(0) @binding(3) var<storage> halves: array<f16, 2>;
@group(1) @binding(0) var<storage> mixed: Mixed;
@group(1) @binding(1) var<storage, read_write> counted: Counted;
@group(1) @binding(2) var<storage, read_write> sum: T;
var<immediate> shift: vec3i;
