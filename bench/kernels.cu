// The benchmark kernels in CUDA C, statement for statement as in the .wgsl files, for cuda.py.
//
// With CHECKED, an access to a buffer behaves as in Tripod: out of range, a load gives zero and a
// store does nothing. Indexes into shared memory are plainly in range, and are never checked.
// exp and log are the fast intrinsics, whose accuracy is what WGSL asks for.

typedef unsigned int uint;

#define IN(T, name) const T* __restrict__ name, uint name##_length
#define OUT(T, name) T* __restrict__ name, uint name##_length
#ifdef CHECKED
#define INSIDE(name, i) ((uint)(i) < name##_length)
#else
#define INSIDE(name, i) true
#endif
#define LOAD(name, i) load(name, (uint)(i), INSIDE(name, i))
#define STORE(name, i, value) store(name, (uint)(i), INSIDE(name, i), value)
#define KERNEL extern "C" __global__ void __launch_bounds__(256)

template <class T> __device__ T load(const T* from, uint i, bool inside) { return inside ? from[i] : T{}; }
template <class T> __device__ void store(T* to, uint i, bool inside, T value) { if (inside) to[i] = value; }

KERNEL saxpy(IN(float, x), OUT(float, y), uint n) {
    uint i = blockIdx.x * 256 + threadIdx.x;
    if (i < n) STORE(y, i, 0.5f * LOAD(x, i) + LOAD(y, i));
}

__device__ float normal_cdf(float d) {
    float k = 1.0f / (1.0f + 0.2316419f * fabsf(d));
    float poly = k * (0.31938153f + k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
    float tail = 0.3989422804f * __expf(-0.5f * d * d) * poly;
    return d > 0.0f ? 1.0f - tail : tail;
}

KERNEL black_scholes(IN(float, spot), IN(float, years), OUT(float, price), uint n) {
    uint i = blockIdx.x * 256 + threadIdx.x;
    if (i >= n) return;
    float s = LOAD(spot, i), t = LOAD(years, i);
    float spread = 0.3f * sqrtf(t);
    float d1 = (__logf(s) + 0.065f * t) / spread;
    STORE(price, i, s * normal_cdf(d1) - __expf(-0.02f * t) * normal_cdf(d1 - spread));
}

KERNEL mandelbrot(OUT(uint, steps), uint n) {
    uint col = blockIdx.x * 16 + threadIdx.x, row = blockIdx.y * 16 + threadIdx.y;
    if (col >= n || row >= n) return;
    float cx = 3.0f * col / n - 2.0f, cy = 2.0f * row / n - 1.0f, x = 0.0f, y = 0.0f;
    uint i = 0;
    for (; i < 256; i++) {
        if (x * x + y * y > 4.0f) break;
        float next = x * x - y * y + cx;
        y = 2.0f * x * y + cy;
        x = next;
    }
    STORE(steps, row * n + col, i);
}

KERNEL nbody(IN(float4, bodies), OUT(float4, pull), uint n) {
    uint i = blockIdx.x * 256 + threadIdx.x;
    if (i >= n) return;
    float4 here = LOAD(bodies, i), sum = {};
    for (uint j = 0; j < n; j++) {
        float4 other = LOAD(bodies, j);
        float dx = other.x - here.x, dy = other.y - here.y, dz = other.z - here.z;
        float r = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
        float scale = other.w * r * r * r;
        sum.x += dx * scale, sum.y += dy * scale, sum.z += dz * scale;
    }
    STORE(pull, i, sum);
}

KERNEL reduce(IN(float, x), OUT(float, sums), uint n) {
    __shared__ float partial[256];
    uint lane = threadIdx.x, i = blockIdx.x * 256 + lane;
    partial[lane] = i < n ? LOAD(x, i) : 0.0f;
    __syncthreads();
    for (uint stride = 128; stride > 0; stride >>= 1) {
        if (lane < stride) partial[lane] += partial[lane + stride];
        __syncthreads();
    }
    if (lane == 0) STORE(sums, blockIdx.x, partial[0]);
}

KERNEL matmul_tiled(IN(float, a), IN(float, b), OUT(float, c), uint n) {
    __shared__ float a_tile[256], b_tile[256];
    uint x = threadIdx.x, y = threadIdx.y, col = blockIdx.x * 16 + x, row = blockIdx.y * 16 + y;
    float sum = 0.0f;
    for (uint t = 0; t < n; t += 16) {
        a_tile[y * 16 + x] = LOAD(a, row * n + t + x);
        b_tile[y * 16 + x] = LOAD(b, (t + y) * n + col);
        __syncthreads();
        for (uint k = 0; k < 16; k++) sum += a_tile[y * 16 + k] * b_tile[k * 16 + x];
        __syncthreads();
    }
    STORE(c, row * n + col, sum);
}

KERNEL blur(IN(float, image), OUT(float, blurred), uint n) {
    int col = blockIdx.x * 64 + threadIdx.x, row = blockIdx.y * 4 + threadIdx.y, side = n;
    if (col >= side || row >= side) return;
    float sum = 0.0f;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++) {
            int x = col + dx, y = row + dy;
            if (x >= 0 && x < side && y >= 0 && y < side) sum += LOAD(image, y * side + x);
        }
    STORE(blurred, row * side + col, sum / 9.0f);
}

KERNEL histogram(IN(uint, values), OUT(uint, counts), uint n) {
    __shared__ uint bins[256];
    uint lane = threadIdx.x;
    bins[lane] = 0;
    __syncthreads();
    for (uint k = 0; k < 16; k++) {
        uint i = blockIdx.x * 4096 + k * 256 + lane;
        if (i < n) atomicAdd(&bins[LOAD(values, i) & 255], 1);
    }
    __syncthreads();
    if (INSIDE(counts, lane)) atomicAdd(&counts[lane], bins[lane]);
}
