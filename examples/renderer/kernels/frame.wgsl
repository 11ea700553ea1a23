// What all the kernels share. Screen coordinates run from -1 at the bottom of a picture to 1 at its
// top, and at the same scale from left to right.

// A tile is a workgroup. Its rows fill a CPU's vector, and it has few rows because most triangles
// are small.
const TILE_WIDTH = 16u;
const TILE_HEIGHT = 4u;
const TILE = vec2u(TILE_WIDTH, TILE_HEIGHT);

struct Frame {
    size: vec2u,
    tiles: vec2u,
    // In each view.
    triangles: u32,
}

// Where a triangle can have an effect: inside `bounds`, and where `vec3f(point, 1) * edges` has no
// negative part.
struct Outline {
    edges: mat3x3f,
    // Left, top, right and bottom, in pixels.
    bounds: vec4f,
}

@group(0) @binding(0) var<uniform> frame: Frame;

fn to_screen(pixel: vec2f) -> vec2f {
    let size = vec2f(frame.size);
    return (2 * pixel - size) * vec2f(1, -1) / size.y;
}

fn to_pixel(screen: vec2f) -> vec2f {
    let size = vec2f(frame.size);
    return (screen * vec2f(1, -1) * size.y + size) / 2;
}

// The bounds of a box on the screen, a little larger so that rounding loses nothing.
fn bounds_of(low: vec2f, high: vec2f) -> vec4f {
    return vec4f(to_pixel(vec2f(low.x, high.y)) - 0.01, to_pixel(vec2f(high.x, low.y)) + 0.01);
}

// The first pixel that `bounds` touches, and the one past the last. If it touches none, the second
// is not past the first.
fn pixels_in(bounds: vec4f) -> vec4u {
    let whole = vec4f(floor(bounds.xy), ceil(bounds.zw));
    return min(vec4u(max(whole, vec4f(0))), frame.size.xyxy);
}

fn tile_index(tile: vec2u, view: u32) -> u32 {
    return (view * frame.tiles.y + tile.y) * frame.tiles.x + tile.x;
}

// `id` is a column, a row and a view.
fn pixel_index(id: vec3u) -> u32 {
    return (id.z * frame.size.y + id.y) * frame.size.x + id.x;
}
