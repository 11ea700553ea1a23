// The held-out kernels in OpenCL C, statement for statement as in the .wgsl files.

#define LIMBS 48
#define WORDS (LIMBS / 2)

typedef struct {
    uint limbs[LIMBS];
} Number;

typedef struct {
    Number modulus, r_squared;
    uint inverse, exponent;
} Key;

static inline Number multiply(global const Key* key, const Number* a, const Number* b) {
    Number t = {{0}};
    uint top = 0;
    for (uint i = 0; i < LIMBS; i++) {
        uint limb = b->limbs[i];
        uint product = t.limbs[0] + a->limbs[0] * limb;
        uint factor = (product * key->inverse) & 0xffff;
        uint reduced = (product & 0xffff) + factor * key->modulus.limbs[0];
        for (uint j = 1; j < LIMBS; j++) {
            product = t.limbs[j] + a->limbs[j] * limb + (product >> 16);
            reduced = (product & 0xffff) + factor * key->modulus.limbs[j] + (reduced >> 16);
            t.limbs[j - 1] = reduced & 0xffff;
        }
        top += (product >> 16) + (reduced >> 16);
        t.limbs[LIMBS - 1] = top & 0xffff;
        top >>= 16;
    }

    Number less;
    uint borrow = 0;
    for (uint j = 0; j < LIMBS; j++) {
        uint difference = t.limbs[j] - key->modulus.limbs[j] - borrow;
        less.limbs[j] = difference & 0xffff;
        borrow = difference >> 31;
    }
    if (borrow > top) return t;
    return less;
}

kernel void modexp(global const Key* restrict key, global const uint* restrict bases, global uint* restrict powers,
                   uint n) {
    uint id = get_global_id(0);
    if (id >= n) return;
    Number base;
    for (uint i = 0; i < WORDS; i++) {
        uint word = bases[id * WORDS + i];
        base.limbs[2 * i] = word & 0xffff;
        base.limbs[2 * i + 1] = word >> 16;
    }
    Number r_squared = key->r_squared;
    Number scaled = multiply(key, &base, &r_squared), power = scaled;
    for (uint bit = 30 - clz(key->exponent); bit > 0; bit--) {
        power = multiply(key, &power, &power);
        if ((key->exponent >> bit) & 1) power = multiply(key, &power, &scaled);
    }
    power = multiply(key, &power, &power);
    power = multiply(key, &power, &base);
    for (uint i = 0; i < WORDS; i++) powers[id * WORDS + i] = power.limbs[2 * i] | (power.limbs[2 * i + 1] << 16);
}

typedef struct {
    float x, y, z, radius;
    float red, green, blue;
    uint material;
} Sphere;

#define MATT 0
#define METAL 1
#define GLASS 2

#define SPHERES 37
#define SAMPLES 4
#define BOUNCES 8
#define NEAR 0.001f
#define FAR 1000.0f
#define ROUGHNESS 0.1f
#define REFRACTIVE_INDEX 1.5f
#define EYE ((float3)(0.0f, 3.0f, -5.0f))
#define FORWARD ((float3)(0.0f, -0.6f, 0.8f))
#define RIGHT ((float3)(1.0f, 0.0f, 0.0f))
#define UP ((float3)(0.0f, 0.8f, 0.6f))

typedef struct {
    float distance;
    uint sphere;
} Hit;

static inline uint random_word(uint* state) {
    *state = *state * 747796405u + 2891336453u;
    uint word = ((*state >> ((*state >> 28) + 4)) ^ *state) * 277803737u;
    return (word >> 22) ^ word;
}

static inline float random(uint* state) {
    return (random_word(state) >> 8) / 16777216.0f;
}

static inline float3 random_direction(uint* state) {
    float z = 2.0f * random(state) - 1.0f;
    float angle = 6.2831853f * (random(state) - 0.5f);
    return (float3)(sqrt(1.0f - z * z) * (float2)(cos(angle), sin(angle)), z);
}

static inline float3 reflect(float3 direction, float3 normal) {
    return direction - 2.0f * dot(direction, normal) * normal;
}

static inline Hit nearest(global const Sphere* spheres, float3 origin, float3 direction) {
    Hit hit = {FAR, SPHERES};
    for (uint i = 0; i < SPHERES; i++) {
        float3 offset = (float3)(spheres[i].x, spheres[i].y, spheres[i].z) - origin;
        float radius = spheres[i].radius;
        float middle = dot(offset, direction);
        float discriminant = middle * middle - dot(offset, offset) + radius * radius;
        if (discriminant > 0.0f) {
            float root = sqrt(discriminant);
            float t = middle - root > NEAR ? middle - root : middle + root;
            if (t > NEAR && t < hit.distance) hit = (Hit){t, i};
        }
    }
    return hit;
}

static inline float3 scatter(uint material, float3 direction, float3 outward, uint* state) {
    bool entering = dot(direction, outward) < 0.0f;
    float3 normal = entering ? outward : -outward;
    switch (material) {
    case METAL:
        return reflect(direction, normal) + ROUGHNESS * random_direction(state);
    case GLASS: {
        float ratio = entering ? 1.0f / REFRACTIVE_INDEX : REFRACTIVE_INDEX;
        float cosine = -dot(direction, normal);
        float m = 1.0f - cosine;
        float reflectance = 0.04f + 0.96f * m * m * m * m * m;
        float k = 1.0f - ratio * ratio * (1.0f - cosine * cosine);
        if (random(state) < reflectance || k < 0.0f) return reflect(direction, normal);
        return ratio * direction + (ratio * cosine - sqrt(k)) * normal;
    }
    case MATT:
    default:
        return normal + random_direction(state);
    }
}

static inline float3 radiance(global const Sphere* spheres, float3 direction, uint* state) {
    float3 origin = EYE, throughput = 1.0f;
    for (uint bounce = 0; bounce < BOUNCES; bounce++) {
        Hit hit = nearest(spheres, origin, direction);
        if (hit.sphere == SPHERES)
            return throughput * mix((float3)1.0f, (float3)(0.5f, 0.7f, 1.0f), 0.5f + 0.5f * direction.y);
        Sphere sphere = spheres[hit.sphere];
        origin += hit.distance * direction;
        float3 outward = fast_normalize(origin - (float3)(sphere.x, sphere.y, sphere.z));
        direction = fast_normalize(scatter(sphere.material, direction, outward, state));
        throughput *= (float3)(sphere.red, sphere.green, sphere.blue);
    }
    return 0.0f;
}

kernel void path_trace(global const Sphere* restrict spheres, global float4* restrict image, uint n) {
    uint col = get_global_id(0), row = get_global_id(1);
    if (col >= n || row >= n) return;
    uint pixel = row * n + col;
    uint state = pixel * 2654435769u;
    float3 sum = 0.0f;
    for (uint i = 0; i < SAMPLES; i++) {
        float x = (col + random(&state)) / n - 0.5f;
        float y = (row + random(&state)) / n - 0.5f;
        sum += radiance(spheres, fast_normalize(FORWARD + x * RIGHT - y * UP), &state);
    }
    image[pixel] = (float4)(sum / SAMPLES, 1.0f);
}

#define LENGTH 32
#define BACK 0.5f
#define BESIDE 1.0f
#define AWAY 2.0f

static inline bool has_edge(global const uint* starts, global const uint* neighbours, uint u, uint v) {
    uint low = starts[u], high = starts[u + 1];
    while (low < high) {
        uint middle = (low + high) / 2, found = neighbours[middle];
        if (found == v) return true;
        if (found < v) low = middle + 1;
        else high = middle;
    }
    return false;
}

static inline bool accepts(global const uint* starts, global const uint* neighbours, uint previous, uint next,
                           float height) {
    if (next == previous) return height < BACK;
    return height < BESIDE || !has_edge(starts, neighbours, previous, next);
}

kernel void node2vec(global const uint* restrict starts, global const uint* restrict neighbours,
                     global uint* restrict walks, uint n) {
    uint id = get_global_id(0);
    if (id >= n) return;
    uint state = id * 2654435769u, previous = id, here = id;
    walks[id] = here;
    for (uint i = 1; i < LENGTH; i++) {
        uint first = starts[here], degree = starts[here + 1] - first, next;
        for (;;) {
            next = neighbours[first + random_word(&state) % degree];
            if (i == 1 || accepts(starts, neighbours, previous, next, AWAY * random(&state))) break;
        }
        previous = here;
        here = next;
        walks[i * n + id] = here;
    }
}

#define BOX 42.5f
#define CUTOFF 2.5f

kernel void lennard_jones(global const float4* restrict positions, global const uint* restrict counts,
                          global const uint* restrict neighbours, global float4* restrict forces, uint n) {
    uint id = get_global_id(0);
    if (id >= n) return;
    float3 here = positions[id].xyz;
    uint count = counts[id];
    float3 force = 0.0f;
    float energy = 0.0f;
    for (uint slot = 0; slot < count; slot++) {
        float3 apart = here - positions[neighbours[slot * n + id]].xyz;
        apart -= BOX * rint(apart * (1.0f / BOX));
        float square = dot(apart, apart);
        if (square < CUTOFF * CUTOFF) {
            float inverse2 = 1.0f / square;
            float inverse6 = inverse2 * inverse2 * inverse2;
            force += 24.0f * inverse2 * inverse6 * (2.0f * inverse6 - 1.0f) * apart;
            energy += 2.0f * inverse6 * (inverse6 - 1.0f);
        }
    }
    forces[id] = (float4)(force, energy);
}

#define CHANNELS 1536
#define STATES 16

typedef struct {
    float a[STATES], skip, bias;
} Channel;

typedef struct {
    float b[STATES], c[STATES];
} Token;

static inline float softplus(float value) {
    return value > 20.0f ? value : log(1.0f + exp(value));
}

static inline float silu(float value) {
    return value / (1.0f + exp(-value));
}

kernel void selective_scan(global const Channel* restrict channels, global const Token* restrict tokens,
                           global const float* restrict x, global const float* restrict deltas,
                           global const float* restrict gates, global float* restrict y, uint n) {
    uint id = get_global_id(0), sequence = get_global_id(1);
    if (id >= CHANNELS) return;
    Channel channel = channels[id];
    float state[STATES] = {0.0f};
    for (uint t = 0; t < n; t++) {
        uint token = sequence * n + t, index = token * CHANNELS + id;
        float value = x[index];
        float delta = softplus(deltas[index] + channel.bias);
        float sum = channel.skip * value;
        for (uint i = 0; i < STATES; i++) {
            state[i] = exp(delta * channel.a[i]) * state[i] + delta * value * tokens[token].b[i];
            sum += state[i] * tokens[token].c[i];
        }
        y[index] = sum * silu(gates[index]);
    }
}
