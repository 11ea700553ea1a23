// The depth-tested rasteriser's pictures of a mesh that has colours and textures of its own.

struct Corner {
    normal: vec3f,
    colour: u32,
    uv: vec2f,
    // Where the face's texture starts in `textures`, or `NO_TEXTURE`.
    texture: u32,
    is_clamped: u32,
}

@group(3) @binding(0) var<uniform> is_lit: u32;
@group(3) @binding(1) var<storage> corners: array<Corner>;
// Each texture has its width, its height, the number of its last mip level and where each level
// starts. Its texels follow, from the top row.
@group(3) @binding(2) var<storage> textures: array<u32>;

const NO_TEXTURE = 0xffffffffu;

// One view, in RGBA. Alpha is the share of the samples that meet the mesh, and is not multiplied in.
@compute @workgroup_size(TILE_WIDTH, TILE_HEIGHT)
fn paint(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    var sum = vec4f(0);
    for (var i = 0u; i < shading.samples; i++) {
        let pixel = sample_place(id.xy, i);
        let triangle = nearest(tile_index(group.xy, 0), pixel);
        if triangle == NO_TRIANGLE {
            continue;
        }
        let a = corners[3 * triangle];
        let b = corners[3 * triangle + 1];
        let c = corners[3 * triangle + 2];
        let edges = outlines[triangle].edges;
        let sides = vec3f(to_screen(pixel), 1) * edges;
        let total = max(dot(sides, vec3f(1)), 1e-30);
        let weights = sides / total;
        var colour = mat3x3f(rgb(a.colour), rgb(b.colour), rgb(c.colour)) * weights;
        if a.texture != NO_TEXTURE {
            let uv = mat3x2f(a.uv, b.uv, c.uv) * weights;
            // How far the UVs move in half a pixel, which is about the distance between samples.
            let slopes = mat3x2f(a.uv - uv, b.uv - uv, c.uv - uv) * transpose(edges) * (1 / total / f32(frame.size.y));
            colour = trilinear(a.texture, uv, slopes[0], slopes[1], a.is_clamped != 0);
        }
        if is_lit != 0 {
            colour = lit(colour, mat3x3f(a.normal, b.normal, c.normal) * weights, triangle);
        }
        sum += vec4f(colour, 1);
    }
    if all(id.xy < frame.size) {
        colours[pixel_index(id)] = pack4x8unorm(vec4f(sum.rgb / max(sum.a, 1), sum.a / f32(shading.samples)));
    }
}

fn rgb(word: u32) -> vec3f {
    return unpack4x8unorm(word).rgb;
}

// Blends the two mip levels whose texels are nearest in size to the longer of `across` and `up`.
fn trilinear(texture: u32, uv: vec2f, across: vec2f, up: vec2f, is_clamped: bool) -> vec3f {
    let size = vec2u(textures[texture], textures[texture + 1]);
    let last = textures[texture + 2];
    let footprint = max(length(across * vec2f(size)), length(up * vec2f(size)));
    let detail = min(log2(max(footprint, 1)), f32(last));
    let place = select(fract(uv), saturate(uv), is_clamped);
    var colour = vec3f(0);
    for (var coarser = 0u; coarser < 2; coarser++) {
        let level = min(u32(detail) + coarser, last);
        let level_size = vec2i(max(size >> vec2u(level), vec2u(1)));
        let share = select(1 - fract(detail), fract(detail), coarser == 1);
        colour += share * bilinear(textures[texture + 3 + level], level_size, place, is_clamped);
    }
    return colour;
}

// `uv` is from 0 to 1.
fn bilinear(start: u32, size: vec2i, uv: vec2f, is_clamped: bool) -> vec3f {
    let place = vec2f(uv.x, 1 - uv.y) * vec2f(size) - 0.5;
    let first = vec2i(floor(place));
    let low = select(first, select(size - 1, vec2i(0), is_clamped), first < vec2i(0));
    let high = select(first + 1, select(vec2i(0), size - 1, is_clamped), first + 1 >= size);
    let above = start + u32(low.y * size.x);
    let below = start + u32(high.y * size.x);
    let t = fract(place);
    return mix(
        mix(rgb(textures[above + u32(low.x)]), rgb(textures[above + u32(high.x)]), t.x),
        mix(rgb(textures[below + u32(low.x)]), rgb(textures[below + u32(high.x)]), t.x),
        t.y,
    );
}
