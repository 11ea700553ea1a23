// The held-out kernels in OpenCL C, statement for statement as in the .wgsl files.

#define GRAVITY 9.81f
#define DT 0.02f
#define DRY 0.001f
#define FRICTION 0.05f

typedef struct {
    float2 discharge;
    float depth, bed;
} Cell;

static inline float2 velocity(Cell cell) {
    if (cell.depth < DRY) return 0.0f;
    return cell.discharge / cell.depth;
}

static inline float3 flux(float depth, float2 flow, float2 normal) {
    float mass = depth * dot(flow, normal);
    return (float3)(mass * flow + 0.5f * GRAVITY * depth * depth * normal, mass);
}

static inline float3 hll(float left, float2 left_flow, float right, float2 right_flow, float2 normal) {
    if (left + right <= 0.0f) return 0.0f;
    float2 speeds = (float2)(dot(left_flow, normal), dot(right_flow, normal));
    float2 waves = sqrt(GRAVITY * (float2)(left, right));
    float slow = fmin(speeds.x - waves.x, speeds.y - waves.y);
    float fast = fmax(speeds.x + waves.x, speeds.y + waves.y);
    float3 left_flux = flux(left, left_flow, normal), right_flux = flux(right, right_flow, normal);
    if (slow >= 0.0f) return left_flux;
    if (fast <= 0.0f) return right_flux;
    float3 jump = (float3)(right * right_flow - left * left_flow, right - left);
    return (fast * left_flux - slow * right_flux + slow * fast * jump) / (fast - slow);
}

static inline float3 outflow(global const Cell* cells, uint n, Cell here, int2 at, int2 side) {
    float2 normal = convert_float2(side);
    int2 beside = at + side;
    Cell other = here;
    if (all(beside >= 0) && all(beside < (int)n)) other = cells[beside.y * n + beside.x];
    else other.discharge = here.discharge - 2.0f * dot(here.discharge, normal) * normal;
    float sill = fmax(here.bed, other.bed);
    float left = fmax(here.depth + here.bed - sill, 0.0f);
    float right = fmax(other.depth + other.bed - sill, 0.0f);
    float pressure = 0.5f * GRAVITY * (here.depth * here.depth - left * left);
    return hll(left, velocity(here), right, velocity(other), normal) + (float3)(pressure * normal, 0.0f);
}

kernel void shallow_water(global const Cell* restrict cells, global Cell* restrict next, uint n) {
    uint col = get_global_id(0), row = get_global_id(1);
    if (col >= n || row >= n) return;
    int2 at = (int2)(col, row);
    Cell here = cells[row * n + col];
    float3 total = outflow(cells, n, here, at, (int2)(1, 0)) + outflow(cells, n, here, at, (int2)(-1, 0))
        + outflow(cells, n, here, at, (int2)(0, 1)) + outflow(cells, n, here, at, (int2)(0, -1));
    float depth = fmax(here.depth - DT * total.z, 0.0f);
    float drag = 1.0f + DT * FRICTION * fast_length(velocity(here)) / fmax(depth, DRY);
    next[row * n + col] = (Cell){(here.discharge - DT * total.xy) / drag, depth, here.bed};
}

#define Q 3329
#define DEGREE 256u
#define THREADS (DEGREE / 2)
#define Q_INVERSE (-3327)
#define SCALE 1441

static inline int multiply(int x, int y) {
    int product = x * y;
    int factor = (short)((uint)product * Q_INVERSE);
    return (product - factor * Q) >> 16;
}

static inline int barrett(int x) {
    return x - ((20159 * x + (1 << 25)) >> 26) * Q;
}

kernel void kyber_ntt(global const int* restrict zetas, global const int* restrict left,
                      global const int* restrict right, global int* restrict products, uint n) {
    local int a[DEGREE], b[DEGREE];
    uint group = get_group_id(0), lane = get_local_id(0);
    if (group >= n) return;
    uint first = group * DEGREE;
    for (uint i = lane; i < DEGREE; i += THREADS) {
        a[i] = left[first + i];
        b[i] = right[first + i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint level = 7; level >= 1; level--) {
        uint span = 1u << level, block = lane >> level, i = lane + block * span;
        int zeta = zetas[(THREADS >> level) + block];
        int s = multiply(zeta, a[i + span]), t = multiply(zeta, b[i + span]);
        a[i + span] = a[i] - s;
        a[i] += s;
        b[i + span] = b[i] - t;
        b[i] += t;
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    int root = zetas[THREADS / 2 + lane / 2] * (lane & 1 ? -1 : 1);
    int2 x = (int2)(barrett(a[2 * lane]), barrett(a[2 * lane + 1]));
    int2 y = (int2)(b[2 * lane], b[2 * lane + 1]);
    a[2 * lane] = multiply(x.x, y.x) + multiply(multiply(x.y, y.y), root);
    a[2 * lane + 1] = multiply(x.x, y.y) + multiply(x.y, y.x);
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint level = 1; level <= 7; level++) {
        uint span = 1u << level, block = lane >> level, i = lane + block * span;
        int zeta = zetas[(DEGREE >> level) - 1 - block];
        int low = a[i], high = a[i + span];
        a[i] = barrett(low + high);
        a[i + span] = multiply(zeta, high - low);
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    for (uint i = lane; i < DEGREE; i += THREADS) {
        int value = multiply(a[i], SCALE);
        products[first + i] = value + ((value >> 31) & Q);
    }
}

#define LONGEST 16
#define LOG_SLOTS 15
#define SLOTS (1u << LOG_SLOTS)
#define NONE 0xffffffffu

typedef struct {
    uint pair, token;
} Merge;

static inline uint merged(global const Merge* merges, uint left, uint right) {
    uint pair = (left << 16) | right;
    uint slot = (pair * 2654435769u) >> (32 - LOG_SLOTS);
    Merge merge = merges[slot];
    while (merge.pair != pair && merge.pair != NONE) {
        slot = (slot + 1) % SLOTS;
        merge = merges[slot];
    }
    return merge.token;
}

kernel void bpe_merge(global const Merge* restrict merges, global const uint* restrict text,
                      global const uint* restrict starts, global uint* restrict tokens, uint n) {
    uint id = get_global_id(0);
    if (id >= n) return;
    uint start = starts[id], bytes = starts[id + 1] - start;
    uint parts[LONGEST] = {0}, candidates[LONGEST] = {0};
    for (uint i = 0; i < bytes; i++) {
        uint at = start + i;
        parts[i] = (text[at / 4] >> (8 * (at % 4))) & 0xff;
    }
    for (uint i = 0; i + 1 < bytes; i++) candidates[i] = merged(merges, parts[i], parts[i + 1]);

    uint count = bytes;
    while (count > 1) {
        uint best = NONE, at = 0;
        for (uint i = 0; i + 1 < count; i++) {
            if (candidates[i] < best) {
                best = candidates[i];
                at = i;
            }
        }
        if (best == NONE) break;
        parts[at] = best;
        count--;
        for (uint i = at + 1; i < count; i++) {
            parts[i] = parts[i + 1];
            candidates[i] = candidates[i + 1];
        }
        if (at > 0) candidates[at - 1] = merged(merges, parts[at - 1], best);
        if (at + 1 < count) candidates[at] = merged(merges, best, parts[at + 1]);
    }
    for (uint i = 0; i < bytes; i++) tokens[start + i] = i < count ? parts[i] : NONE;
}

#define PI 3.14159265f
#define GROUND 6360.0f
#define TOP 6420.0f
#define EYE ((float3)(0.0f, GROUND + 1.0f, 0.0f))
#define SUN ((float3)(0.0f, 0.03998401f, 0.99920032f))
#define INTENSITY 20.0f
#define RAYLEIGH ((float3)(0.0058f, 0.0135f, 0.0331f))
#define MIE 0.021f
#define ANISOTROPY 0.76f
#define HEIGHTS ((float2)(8.0f, 1.2f))
#define VIEW_STEPS 16
#define SUN_STEPS 8

static inline float2 crossings(float3 origin, float3 direction, float radius) {
    float middle = -dot(origin, direction);
    float discriminant = middle * middle - (dot(origin, origin) - radius * radius);
    if (discriminant < 0.0f) return -1.0f;
    float root = sqrt(discriminant);
    return (float2)(middle - root, middle + root);
}

static inline float2 densities(float3 point) {
    return exp((GROUND - fast_length(point)) / HEIGHTS);
}

static inline float2 depth_to_sun(float3 point) {
    float stride = crossings(point, SUN, TOP).y / SUN_STEPS;
    float2 depth = 0.0f;
    for (uint i = 0; i < SUN_STEPS; i++) depth += densities(point + (i + 0.5f) * stride * SUN) * stride;
    return depth;
}

kernel void atmosphere(global float4* restrict image, uint n) {
    uint col = get_global_id(0), row = get_global_id(1);
    if (col >= n || row >= n) return;
    float2 uv = ((float2)(col, row) + 0.5f) / (float)n;
    float azimuth = 2.0f * PI * (uv.x - 0.5f);
    float elevation = 0.5f * PI * (1.0f - 1.25f * uv.y);
    float3 ray = (float3)(cos(elevation) * sin(azimuth), sin(elevation), cos(elevation) * cos(azimuth));
    float ground = crossings(EYE, ray, GROUND).x;
    float stride = (ground > 0.0f ? ground : crossings(EYE, ray, TOP).y) / VIEW_STEPS;

    float2 depth = 0.0f;
    float3 air = 0.0f, haze = 0.0f;
    for (uint i = 0; i < VIEW_STEPS; i++) {
        float3 point = EYE + (i + 0.5f) * stride * ray;
        float2 amount = densities(point) * stride;
        depth += amount;
        if (crossings(point, SUN, GROUND).x > 0.0f) continue;
        float2 total = depth - 0.5f * amount + depth_to_sun(point);
        float3 light = exp(-(RAYLEIGH * total.x + 1.1f * MIE * total.y));
        air += amount.x * light;
        haze += amount.y * light;
    }

    float mu = dot(ray, SUN), g2 = ANISOTROPY * ANISOTROPY;
    float air_phase = 3.0f / (16.0f * PI) * (1.0f + mu * mu);
    float haze_phase = 2.0f * air_phase * (1.0f - g2) / ((2.0f + g2) * powr(1.0f + g2 - 2.0f * ANISOTROPY * mu, 1.5f));
    image[row * n + col] = (float4)(INTENSITY * (air_phase * RAYLEIGH * air + haze_phase * MIE * haze), 1.0f);
}

#define ELEMENTS 128
#define SAMPLES 640
#define SAMPLES_PER_CYCLE 2.0f
#define NEAREST 16.0f
#define FIELD 128.0f
#define F_NUMBER 1.5f

kernel void beamform(global const float2* restrict echoes, global float2* restrict image, uint n) {
    uint col = get_global_id(0), row = get_global_id(1);
    if (col >= n || row >= n) return;
    float2 pixel = (float2)(0.0f, NEAREST) + FIELD * ((float2)(col, row) + 0.5f) / (float)n;
    float half_aperture = pixel.y / (2.0f * F_NUMBER);
    float2 sum = 0.0f;
    for (uint element = 0; element < ELEMENTS; element++) {
        float across = pixel.x - (element + 0.5f);
        if (fabs(across) >= half_aperture) continue;
        float cycles = pixel.y + fast_length((float2)(across, pixel.y));
        float time = cycles * SAMPLES_PER_CYCLE;
        uint before = (uint)time;
        if (before + 1 < SAMPLES) {
            uint at = element * SAMPLES + before;
            float2 echo = mix(echoes[at], echoes[at + 1], time - floor(time));
            float weight = 0.5f + 0.5f * cos(PI * across / half_aperture);
            float phase = 2.0f * PI * (cycles - rint(cycles));
            float2 turn = (float2)(cos(phase), sin(phase));
            sum += weight * (float2)(echo.x * turn.x - echo.y * turn.y, echo.x * turn.y + echo.y * turn.x);
        }
    }
    image[row * n + col] = sum;
}
