// Signal processing: an n by n ultrasound image from the echoes of one plane wave, by delay and sum.
// Lengths are in wavelengths, and the probe's elements are one apart.
const PI = 3.14159265;
const ELEMENTS = 128u;
const SAMPLES = 640u;
const SAMPLES_PER_CYCLE = 2.0;
const NEAREST = 16.0;
const FIELD = 128.0;
const F_NUMBER = 1.5;

// Demodulated to complex numbers: [ELEMENTS][SAMPLES].
@group(0) @binding(0) var<storage, read> echoes: array<vec2f>;
@group(0) @binding(1) var<storage, read_write> image: array<vec2f>;
@group(0) @binding(2) var<uniform> n: u32;

@compute @workgroup_size(16, 16)
fn beamform(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n || id.y >= n {
        return;
    }
    let pixel = vec2f(0.0, NEAREST) + FIELD * (vec2f(id.xy) + 0.5) / f32(n);
    let half_aperture = pixel.y / (2.0 * F_NUMBER);
    var sum = vec2f(0.0);
    for (var element = 0u; element < ELEMENTS; element++) {
        let across = pixel.x - (f32(element) + 0.5);
        if abs(across) >= half_aperture {
            continue;
        }
        let cycles = pixel.y + length(vec2f(across, pixel.y));
        let time = cycles * SAMPLES_PER_CYCLE;
        let before = u32(time);
        if before + 1u < SAMPLES {
            let at = element * SAMPLES + before;
            let echo = mix(echoes[at], echoes[at + 1u], fract(time));
            let weight = 0.5 + 0.5 * cos(PI * across / half_aperture);
            // Puts back the carrier's phase, which demodulation took out.
            let phase = 2.0 * PI * (cycles - round(cycles));
            let turn = vec2f(cos(phase), sin(phase));
            sum += weight * vec2f(echo.x * turn.x - echo.y * turn.y, echo.x * turn.y + echo.y * turn.x);
        }
    }
    image[id.y * n + id.x] = sum;
}
