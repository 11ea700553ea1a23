enable f16;
enable wgpu_f64;
enable wgpu_int16;

const YES = 2 > 1;
const HALF: f16 = 0.1;
const THIRD = 1.0f / 3.0f;
const NEGATIVE_ZERO = -0.0f;
const DOUBLE: f64 = 0.1;
const SHORT: i16 = -32768;
const UNSIGNED_SHORT: u16 = 65535;
const INT: i32 = -2147483648;
const WORD = 0xffffffffu;
const LONG: i64 = -9007199254740993;
const UNSIGNED_LONG = 18446744073709551615lu;
const ZERO = u32();
const SAME = WORD;

const COUNT = 8 * 8;
const GRAVITY = 9.8;
const MASK = 0xffffffff;
const BIG = 5000000001;
const FAR = 3e9;
const HUGE = 1e300;

const DOWN = vec3(0, -GRAVITY, 0);
const JOINED = vec4i(vec2(7), 8, 9);
const ORIGIN = vec3i();
const BIGS = vec2(1, -BIG);
const FLAGS = vec2(YES, false);

// These have no Rust constant.
const TABLE = array(MASK, 1);
const TURN = mat2x2(0, 1, -1, 0);

struct Numbers { down: vec3f, third: f32, joined: vec4i, count: i32, mask: u32 }

@group(0) @binding(0) var<storage, read_write> numbers: Numbers;

@compute @workgroup_size(1)
fn store() {
    const LOCAL = 5;
    numbers = Numbers(DOWN, THIRD, JOINED, COUNT, MASK);
}
