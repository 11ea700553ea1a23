// The held-out kernels in OpenCL C, statement for statement as in the .wgsl files.

static inline uint common_neighbours(global const uint* starts, global const uint* neighbours, uint u, uint v) {
    uint i = starts[u], j = starts[v], i_end = starts[u + 1], j_end = starts[v + 1];
    uint count = 0;
    while (i < i_end && j < j_end) {
        uint a = neighbours[i], b = neighbours[j];
        count += a == b;
        i += a <= b;
        j += b <= a;
    }
    return count;
}

kernel void triangle_count(global const uint* restrict starts, global const uint* restrict neighbours,
                           global const uint2* restrict edges, global uint* restrict counts, uint n) {
    uint id = get_global_id(0);
    if (id >= n) return;
    uint2 edge = edges[id];
    counts[id] = common_neighbours(starts, neighbours, edge.x, edge.y);
}

#define SIDE 128u
#define STEP (1.0f / SIDE)
#define EYE ((float3)(-0.7f, 0.5f, -1.1f))
#define FORWARD ((float3)(0.6f, 0.0f, 0.8f))
#define RIGHT ((float3)(0.8f, 0.0f, -0.6f))
#define UP ((float3)(0.0f, 1.0f, 0.0f))

static inline float voxel(global const float* volume, uint3 at) {
    return volume[(at.z * SIDE + at.y) * SIDE + at.x];
}

static inline float trilinear(global const float* volume, float3 position) {
    float3 p = clamp(position, 0.0f, 1.0f) * (float)(SIDE - 1);
    uint3 low = min(convert_uint3(p), SIDE - 2);
    float3 t = p - convert_float3(low);
    float c00 = mix(voxel(volume, low), voxel(volume, low + (uint3)(1, 0, 0)), t.x);
    float c10 = mix(voxel(volume, low + (uint3)(0, 1, 0)), voxel(volume, low + (uint3)(1, 1, 0)), t.x);
    float c01 = mix(voxel(volume, low + (uint3)(0, 0, 1)), voxel(volume, low + (uint3)(1, 0, 1)), t.x);
    float c11 = mix(voxel(volume, low + (uint3)(0, 1, 1)), voxel(volume, low + (uint3)(1, 1, 1)), t.x);
    return mix(mix(c00, c10, t.y), mix(c01, c11, t.y), t.z);
}

static inline float4 transfer(float density) {
    float3 colour = mix((float3)(0.1f, 0.3f, 0.9f), (float3)(1.0f, 0.6f, 0.2f), density);
    return (float4)(colour, 0.1f * smoothstep(0.1f, 0.9f, density));
}

kernel void volume_render(global const float* restrict volume, global float4* restrict image, uint n) {
    uint col = get_global_id(0), row = get_global_id(1);
    if (col >= n || row >= n) return;
    float2 screen = ((float2)(col, row) + 0.5f) / n - 0.5f;
    float3 direction = fast_normalize(1.7f * FORWARD + screen.x * RIGHT - screen.y * UP);
    float3 t0 = -EYE / direction, t1 = (1.0f - EYE) / direction;
    float3 near = min(t0, t1), far = max(t0, t1);
    float enter = max(max(near.x, near.y), near.z), leave = min(min(far.x, far.y), far.z);

    float4 sum = 0.0f;
    for (float t = enter; t < leave; t += STEP) {
        float4 here = transfer(trilinear(volume, EYE + t * direction));
        sum += (1.0f - sum.w) * here.w * (float4)(here.xyz, 1.0f);
        if (sum.w > 0.99f) break;
    }
    image[row * n + col] = sum;
}

#define NONCE ((uint3)(0x03020100u, 0x07060504u, 0x0b0a0908u))

static inline uint rotl(uint x, uint count) {
    return (x << count) | (x >> (32 - count));
}

static inline uint swap_bytes(uint x) {
    return (rotl(x, 8) & 0x00ff00ff) | (rotl(x, 24) & 0xff00ff00);
}

static inline uint lookup(local const uint* table, uint word, uint row) {
    return table[(word >> (8 * row)) & 0xff];
}

static inline uint column(local const uint* table, uint4 s) {
    return lookup(table, s.x, 0) ^ rotl(lookup(table, s.y, 1), 8) ^ rotl(lookup(table, s.z, 2), 16)
        ^ rotl(lookup(table, s.w, 3), 24);
}

static inline uint last_column(local const uint* table, uint4 s) {
    return ((lookup(table, s.x, 0) >> 8) & 0xff) | (lookup(table, s.y, 1) & 0xff00)
        | (lookup(table, s.z, 2) & 0xff0000) | ((lookup(table, s.w, 3) << 8) & 0xff000000);
}

kernel void aes_ctr(global const uint* restrict sbox, global const uint4* restrict round_keys,
                    global const uint4* restrict plaintext, global uint4* restrict ciphertext, uint n) {
    local uint table[256];
    uint id = get_global_id(0), lane = get_local_id(0);
    uint once = sbox[lane];
    uint twice = (once << 1) ^ ((once >> 7) * 0x11b);
    table[lane] = twice | (once << 8) | (once << 16) | ((twice ^ once) << 24);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id >= n) return;
    uint4 s = (uint4)(NONCE, swap_bytes(id)) ^ round_keys[0];
    for (uint i = 1; i < 10; i++)
        s = (uint4)(column(table, s), column(table, s.yzwx), column(table, s.zwxy), column(table, s.wxyz))
            ^ round_keys[i];
    s = (uint4)(last_column(table, s), last_column(table, s.yzwx), last_column(table, s.zwxy),
                last_column(table, s.wxyz)) ^ round_keys[10];
    ciphertext[id] = plaintext[id] ^ s;
}

typedef struct {
    float scale;
    uint quants[4];
} Block;

#define THREADS 64

static inline float4 low_nibbles(uint word) {
    return convert_float4(((uint4)word >> (uint4)(0, 8, 16, 24)) & 0xfu) - 8.0f;
}

kernel void q4_matvec(global const Block* restrict weights, global const float4* restrict x,
                      global float* restrict y, uint n) {
    local float partial[THREADS];
    uint lane = get_local_id(0), row = get_group_id(0);
    float sum = 0.0f;
    for (uint col = lane; col < n; col += THREADS) {
        uint block = row * n + col;
        float unscaled = 0.0f;
        for (uint i = 0; i < 4; i++) {
            uint word = weights[block].quants[i];
            unscaled += dot(low_nibbles(word), x[8 * col + i]);
            unscaled += dot(low_nibbles(word >> 4), x[8 * col + i + 4]);
        }
        sum += weights[block].scale * unscaled;
    }
    partial[lane] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint stride = THREADS / 2; stride > 0; stride >>= 1) {
        if (lane < stride) partial[lane] += partial[lane + stride];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (lane == 0) y[row] = partial[0];
}

typedef struct {
    float b0, b1, b2, a1, a2;
} Biquad;

#define SECTIONS 4
#define FRAMES 1024

static inline float advance(Biquad section, float2* state, float x) {
    float y = section.b0 * x + state->x;
    *state = (float2)(section.b1 * x - section.a1 * y + state->y, section.b2 * x - section.a2 * y);
    return y;
}

kernel void biquads(global const Biquad* restrict filters, global const float* restrict input,
                    global float* restrict output, uint n) {
    uint id = get_global_id(0);
    if (id >= n) return;
    Biquad sections[SECTIONS];
    float2 states[SECTIONS] = {0};
    for (uint i = 0; i < SECTIONS; i++) sections[i] = filters[id * SECTIONS + i];
    for (uint frame = 0; frame < FRAMES; frame++) {
        float value = input[frame * n + id];
        for (uint i = 0; i < SECTIONS; i++) {
            float2 state = states[i];
            value = advance(sections[i], &state, value);
            states[i] = state;
        }
        output[frame * n + id] = value;
    }
}
