// The held-out kernels in OpenCL C, statement for statement as in the .wgsl files.

#define SIDE 128
#define EYE ((float3)(14.31f, 80.57f, 9.73f))
#define FORWARD ((float3)(0.48f, -0.6f, 0.64f))
#define RIGHT ((float3)(0.8f, 0.0f, -0.6f))
#define UP ((float3)(0.36f, 0.8f, 0.48f))
#define SUN ((float3)(-0.36f, 0.8f, -0.48f))
#define SKY ((float3)(0.6f, 0.75f, 0.95f))
#define FOG 0.004f

typedef struct {
    float3 normal;
    float distance;
    uint material;
} Hit;

static inline uint material_at(global const uint* voxels, int3 cell) {
    uint index = (cell.z * SIDE + cell.y) * SIDE + cell.x;
    return (voxels[index / 4] >> (8 * (index % 4))) & 0xff;
}

static inline Hit trace(global const uint* voxels, float3 origin, float3 direction) {
    int3 cell = convert_int3(floor(origin));
    int3 stride = convert_int3(sign(direction));
    float3 delta = fabs(1.0f / direction);
    float3 within = origin - floor(origin);
    float3 next = select(within, 1.0f - within, direction > 0.0f) * delta;
    Hit hit = {(float3)0.0f, 0.0f, 0};
    while (hit.material == 0) {
        if (next.x < next.y && next.x < next.z) {
            hit.distance = next.x;
            hit.normal = (float3)(-stride.x, 0.0f, 0.0f);
            cell.x += stride.x;
            next.x += delta.x;
        } else if (next.y < next.z) {
            hit.distance = next.y;
            hit.normal = (float3)(0.0f, -stride.y, 0.0f);
            cell.y += stride.y;
            next.y += delta.y;
        } else {
            hit.distance = next.z;
            hit.normal = (float3)(0.0f, 0.0f, -stride.z);
            cell.z += stride.z;
            next.z += delta.z;
        }
        if (any(cell < 0) || any(cell >= SIDE)) break;
        hit.material = material_at(voxels, cell);
    }
    return hit;
}

kernel void voxel_trace(global const uint* restrict voxels, global const float4* restrict palette,
                        global float4* restrict image, uint n) {
    uint col = get_global_id(0), row = get_global_id(1);
    if (col >= n || row >= n) return;
    float2 screen = ((float2)(col, row) + 0.5f) / n - 0.5f;
    Hit hit = trace(voxels, EYE, fast_normalize(FORWARD + screen.x * RIGHT - screen.y * UP));
    float3 colour = SKY;
    if (hit.material != 0) {
        float light = 0.2f + max(dot(hit.normal, SUN), 0.0f);
        colour = mix(SKY, palette[hit.material].xyz * light, exp(-FOG * hit.distance));
    }
    image[row * n + col] = (float4)(colour, 1.0f);
}

#define OMEGA 1.7f

constant int2 DIRECTIONS[9] = {{0, 0}, {1, 0}, {0, 1}, {-1, 0}, {0, -1}, {1, 1}, {-1, 1}, {-1, -1}, {1, -1}};
constant uint OPPOSITE[9] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
constant float WEIGHTS[9] = {
    4.0f / 9, 1.0f / 9, 1.0f / 9, 1.0f / 9, 1.0f / 9, 1.0f / 36, 1.0f / 36, 1.0f / 36, 1.0f / 36,
};

static inline uint wrap(int at, int side) {
    return at < 0 ? side - 1 : at == side ? 0 : at;
}

kernel void lattice_boltzmann(global const uint* restrict solid, global const float* restrict before,
                              global float* restrict after, uint n) {
    uint col = get_global_id(0), row = get_global_id(1);
    if (col >= n || row >= n) return;
    uint cells = n * n, cell = row * n + col;
    if (solid[cell] != 0) return;

    float f[9], density = 0.0f;
    float2 momentum = 0.0f;
    for (uint i = 0; i < 9; i++) {
        int2 upstream = (int2)(col, row) - DIRECTIONS[i];
        uint source = wrap(upstream.y, n) * n + wrap(upstream.x, n);
        f[i] = before[solid[source] != 0 ? OPPOSITE[i] * cells + cell : i * cells + source];
        density += f[i];
        momentum += f[i] * convert_float2(DIRECTIONS[i]);
    }

    float2 velocity = momentum / density;
    float base = 1.0f - 1.5f * dot(velocity, velocity);
    for (uint i = 0; i < 9; i++) {
        float along = dot(convert_float2(DIRECTIONS[i]), velocity);
        float equilibrium = WEIGHTS[i] * density * (base + 3.0f * along + 4.5f * along * along);
        after[i * cells + cell] = f[i] + OMEGA * (equilibrium - f[i]);
    }
}

typedef struct {
    uint expert;
    float weight;
} Route;

#define EXPERTS 128
#define TOP 8
#define THREADS 64
#define LOWEST (-3.0e38f)

typedef struct {
    float logit;
    uint expert;
} Candidate;

static inline Candidate better(Candidate a, Candidate b) {
    if (b.logit > a.logit || (b.logit == a.logit && b.expert < a.expert)) return b;
    return a;
}

kernel void moe_route(global const float* restrict logits, global Route* restrict routes, uint n) {
    local float remaining[EXPERTS];
    local Candidate partial[THREADS], chosen[TOP];
    uint lane = get_local_id(0), token = get_group_id(0);
    if (token >= n) return;
    for (uint expert = lane; expert < EXPERTS; expert += THREADS) remaining[expert] = logits[token * EXPERTS + expert];
    for (uint rank = 0; rank < TOP; rank++) {
        Candidate best = {LOWEST, EXPERTS};
        for (uint expert = lane; expert < EXPERTS; expert += THREADS)
            best = better(best, (Candidate){remaining[expert], expert});
        partial[lane] = best;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint stride = THREADS / 2; stride > 0; stride >>= 1) {
            if (lane < stride) partial[lane] = better(partial[lane], partial[lane + stride]);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (lane == 0) {
            chosen[rank] = partial[0];
            remaining[partial[0].expert] = LOWEST;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (lane < TOP) {
        float top = chosen[0].logit, total = 0.0f;
        for (uint rank = 0; rank < TOP; rank++) total += exp(chosen[rank].logit - top);
        routes[token * TOP + lane] = (Route){chosen[lane].expert, exp(chosen[lane].logit - top) / total};
    }
}

kernel void bfs(global const uint* restrict starts, global const uint* restrict neighbours,
                global const uint* restrict frontier, global const uint* restrict visited,
                global uint* restrict reached, uint n) {
    uint id = get_global_id(0);
    if (id >= n) return;
    uint vertex = frontier[id], end = starts[vertex + 1];
    for (uint edge = starts[vertex]; edge < end; edge++) {
        uint neighbour = neighbours[edge];
        uint word = neighbour / 32, bit = 1u << (neighbour % 32);
        if ((visited[word] & bit) == 0) atomic_or(&reached[word], bit);
    }
}

typedef struct {
    float4 position, velocity;
} Particle;

#define SPACING (1.0f / 128)
#define STIFFNESS 50.0f
#define DAMPING 0.02f
#define GRAVITY ((float3)(0.0f, -9.8f, 0.0f))
#define DT 0.001f
#define BALL ((float3)(3.0f, -1.98f, 3.0f))
#define RADIUS 2.0f

constant int2 SPRINGS[12] = {
    {1, 0}, {-1, 0}, {0, 1}, {0, -1}, {1, 1}, {-1, 1}, {1, -1}, {-1, -1}, {2, 0}, {-2, 0}, {0, 2}, {0, -2},
};

static inline float3 spring_force(Particle here, Particle other, float rest) {
    float3 offset = other.position.xyz - here.position.xyz;
    float span = fast_length(offset);
    float3 direction = offset / span;
    float parting = dot(other.velocity.xyz - here.velocity.xyz, direction);
    return (STIFFNESS * (span - rest) + DAMPING * parting) * direction;
}

kernel void cloth(global const Particle* restrict before, global Particle* restrict after, uint n) {
    uint col = get_global_id(0), row = get_global_id(1);
    if (col >= n || row >= n) return;
    uint index = row * n + col;
    Particle here = before[index];
    float inverse_mass = here.position.w;
    if (inverse_mass == 0.0f) {
        after[index] = here;
        return;
    }

    int side = n;
    float3 force = 0.0f;
    for (uint i = 0; i < 12; i++) {
        int2 other = (int2)(col, row) + SPRINGS[i];
        if (all(other >= 0) && all(other < side))
            force += spring_force(here, before[other.y * side + other.x],
                                  SPACING * fast_length(convert_float2(SPRINGS[i])));
    }
    float3 outward = here.position.xyz - BALL;
    float depth = RADIUS - fast_length(outward);
    if (depth > 0.0f) force += STIFFNESS * depth * fast_normalize(outward);

    float3 velocity = here.velocity.xyz + DT * (GRAVITY + inverse_mass * force);
    after[index] = (Particle){(float4)(here.position.xyz + DT * velocity, inverse_mass), (float4)(velocity, 0.0f)};
}
