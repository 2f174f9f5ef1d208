// kernels CAUSE VARIANT...  A kernel for each cause, and its fix, which computes the same.
// A comment "cause: NAME" marks each line that a report may rightly blame.
#include "harness.cuh"

#include <cuda_fp16.h>
#include <map>
#include <mma.h>
#include <vector>

const int SIDE = 8192, COUNT = SIDE * SIDE;  // several times any L2 cache
const int MILLION = 1 << 20, ORDER = 4096, WINDOW = 32;
static float *in, *out;

__device__ int index_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int index_y() { return blockIdx.y * blockDim.y + threadIdx.y; }

__global__ void twice_by_columns(const float *in, float *out) {
    int at = index_x() * SIDE + index_y();
    out[at] = 2 * in[at];  // cause: uncoalesced
}

__global__ void twice_by_rows(const float *in, float *out) {
    int at = index_y() * SIDE + index_x();
    out[at] = 2 * in[at];
}

// Each tile times its own transpose.
template <int PADDING> __global__ void gram(const float *in, float *out) {
    __shared__ float tile[32][32 + PADDING];
    int at = index_y() * SIDE + index_x();
    tile[threadIdx.y][threadIdx.x] = in[at];
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < 32; k++) sum += tile[threadIdx.x][k] * tile[threadIdx.y][k];  // cause: bank-conflicts
    out[at] = sum;
}

__global__ void total_by_threads(const float *in, float *out) {
    atomicAdd(out, in[index_x()]);  // cause: atomics
}

__global__ void total_by_warps(const float *in, float *out) {
    float sum = in[index_x()];
    for (int lanes = 16; lanes; lanes /= 2) sum += __shfl_down_sync(~0u, sum, lanes);
    if (threadIdx.x % 32 == 0) atomicAdd(out, sum);
}

// There are four kinds of element. Sorted, each warp gets those of one kind.
template <bool SORTED> __global__ void by_kind(const float *in, float *out, int rounds) {
    int at = SORTED ? blockIdx.x * 256 + threadIdx.x % 64 * 4 + threadIdx.x / 64 : index_x();
    float value = in[at];
    switch (at % 4) {  // cause: divergence
    case 0: for (int k = 0; k < rounds; k++) value = value * 0.999f + 0.001f; break;  // cause: divergence
    case 1: for (int k = 0; k < rounds; k++) value = value * value * 0.5f + 0.25f; break;  // cause: divergence
    case 2: for (int k = 0; k < rounds; k++) value = 2.5f * value * (1 - value); break;  // cause: divergence
    default: for (int k = 0; k < rounds; k++) value = fabsf(value * 0.5f - 0.75f);  // cause: divergence
    }
    out[at] = value;
}

__global__ void in_turns(const float *in, float *out, int rounds) {
    float value = in[index_x()];
    for (int turn = 0; turn < blockDim.x / 32; turn++) {
        if (threadIdx.x / 32 == turn)
            for (int k = 0; k < rounds; k++) value = value * 0.999f + 0.001f;
        __syncthreads();  // cause: barriers
    }
    out[index_x()] = value;
}

// Its values do not fit the 64 registers that a block of 1,024 leaves to each thread.
template <int MAX_THREADS> __global__ void __launch_bounds__(MAX_THREADS, 1) mix(const float *in, float *out, int rounds) {
    const int STATE = 96;
    float state[STATE], sum = 0;
#pragma unroll
    for (int k = 0; k < STATE; k++) state[k] = in[index_x() + 32 * k];
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int k = 0; k < STATE; k++) state[k] = state[k] * 0.5f + state[(k + 37) % STATE] * 0.49f;  // cause: spills
    }
#pragma unroll
    for (int k = 0; k < STATE; k++) sum += state[k];
    out[index_x()] = sum;
}

template <typename Real> __global__ void relax(const float *in, float *out, int count, int rounds) {
    for (int at = index_x(); at < count; at += gridDim.x * blockDim.x) {
        Real value = in[at];
        for (int k = 0; k < rounds; k++) value = value * Real(0.999f) + Real(0.001f);  // cause: fp64 small-grid small-blocks debug-build
        out[at] = value;
    }
}

__global__ void twice(const float *in, float *out) {
    out[index_x()] = 2 * in[index_x()];  // cause: occupancy
}

// With one load of a byte in flight for each thread, a full GPU still leaves memory idle.
template <int IN_FLIGHT> __global__ void sum_bytes(const unsigned char *in, float *out, int rows) {
    int sum = 0;
#pragma unroll IN_FLIGHT
    for (int row = 0; row < rows; row++) sum += in[row * MILLION + index_x()];  // cause: latency
    out[index_x()] = sum;
}

// A block of 16 by 16 threads makes 64 by 64 of the product.
__global__ void product_by_threads(const half *a, const half *b, float *out) {
    __shared__ float left[64][17], right[16][64];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 64, column = blockIdx.x * 64;
    float sums[4][4] = {};
    for (int base = 0; base < ORDER; base += 16) {
        for (int i = 0; i < 4; i++) {
            left[y + 16 * i][x] = __half2float(a[(row + y + 16 * i) * ORDER + base + x]);
            right[y][x + 16 * i] = __half2float(b[(base + y) * ORDER + column + x + 16 * i]);
        }
        __syncthreads();
        for (int k = 0; k < 16; k++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++) sums[i][j] += left[y + 16 * i][k] * right[k][x + 16 * j];  // cause: no-tensor-cores
        __syncthreads();
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) out[(row + y + 16 * i) * ORDER + column + x + 16 * j] = sums[i][j];
}

// A warp makes 64 by 64 of the product.
__global__ void product_by_tensor_cores(const half *a, const half *b, float *out) {
    using namespace nvcuda::wmma;
    int row = index_y() * 64, column = blockIdx.x * 64;
    fragment<accumulator, 16, 16, 16, float> sums[4][4];
    fragment<matrix_a, 16, 16, 16, half, row_major> left[4];
    fragment<matrix_b, 16, 16, 16, half, row_major> right[4];
#pragma unroll
    for (int i = 0; i < 16; i++) fill_fragment(sums[i / 4][i % 4], 0.0f);
    for (int base = 0; base < ORDER; base += 16) {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            load_matrix_sync(left[i], a + (row + 16 * i) * ORDER + base, ORDER);
            load_matrix_sync(right[i], b + base * ORDER + column + 16 * i, ORDER);
        }
#pragma unroll
        for (int i = 0; i < 16; i++) mma_sync(sums[i / 4][i % 4], left[i / 4], right[i % 4], sums[i / 4][i % 4]);
    }
#pragma unroll
    for (int i = 0; i < 16; i++)
        store_matrix_sync(out + (row + i / 4 * 16) * ORDER + column + i % 4 * 16, sums[i / 4][i % 4], ORDER, mem_row_major);
}

template <typename Stored> __global__ void sum_rows(const Stored *in, float *out) {
    float sum = 0;
#pragma unroll 16
    for (int row = 0; row < COUNT / MILLION; row++) sum += float(in[row * MILLION + index_x()]);  // cause: device-memory
    out[index_x()] = sum;
}

__global__ void window_sums(const float *in, float *out) {
    int at = index_y() * SIDE + index_x();
    float sum = 0;
    for (int k = 0; k < WINDOW; k++) sum += in[at + k * SIDE];  // cause: on-chip-memory
    out[at] = sum;
}

__global__ void running_sums(const float *in, float *out) {
    int at = index_y() * WINDOW * SIDE + index_x();
    float sum = 0;
    for (int k = 0; k < WINDOW; k++) sum += in[at + k * SIDE];
    for (int k = 0; k < WINDOW; k++, at += SIDE) {
        out[at] = sum;
        sum += in[at + WINDOW * SIDE] - in[at];
    }
}

template <bool FAST> __global__ void waves(const float *in, float *out, int rounds) {
    float value = in[index_x()];
    for (int k = 0; k < rounds; k++) value = FAST ? __sinf(value + 1) : sinf(value + 1);  // cause: compute
    out[index_x()] = value;
}

__global__ void copy(const float4 *in, float4 *out) {
    out[index_x()] = in[index_x()];  // cause: near-peak
}

// Sixteenths, which every type here holds and adds exactly. They are made on the host, so that ncu sees one kernel.
template <typename Stored> static Stored *filled() {
    Stored values[16];
    for (int k = 0; k < 16; k++) values[k] = Stored(k / 16.0f);
    std::vector<Stored> host(COUNT);
    for (unsigned at = 0; at < COUNT; at++) host[at] = values[at * 2654435761u >> 28];
    char *device = on_device(COUNT * sizeof(Stored));
    CHECK(cudaMemcpy(device, host.data(), COUNT * sizeof(Stored), cudaMemcpyHostToDevice));
    return (Stored *)device;
}

static const half *halves() {
    static const half *made = filled<half>();
    return made;
}

// Weighted by place, so that the right values in the wrong places give another sum.
static void print_result(const Step &step) {
    CHECK(cudaMemset(out, 0, COUNT * sizeof(float)));
    step();
    std::vector<float> host(COUNT / 4);
    CHECK(cudaMemcpy(host.data(), out, host.size() * sizeof(float), cudaMemcpyDeviceToHost));
    double sum = 0;
    for (size_t at = 0; at < host.size(); at++) sum += host[at] * (1 + at % 7);
    std::printf("result %s %f\n", variant.c_str(), sum);
}

const dim3 TILE(32, 8);
const std::map<std::string, Step> KERNELS = {
    {"uncoalesced", [] { (fixed() ? twice_by_rows : twice_by_columns)<<<dim3(SIDE / 32, SIDE / 8), TILE>>>(in, out); }},
    {"bank-conflicts", [] { (fixed() ? gram<1> : gram<0>)<<<dim3(SIDE / 32, 64), dim3(32, 32)>>>(in, out); }},
    {"atomics", [] { (fixed() ? total_by_warps : total_by_threads)<<<MILLION / 256, 256>>>(in, out); }},
    {"divergence", [] { (fixed() ? by_kind<true> : by_kind<false>)<<<4 * MILLION / 256, 256>>>(in, out, 512); }},
    {"barriers", [] {
        if (fixed()) relax<float><<<4 * MILLION / 1024, 1024>>>(in, out, 4 * MILLION, 256);
        else in_turns<<<4 * MILLION / 1024, 1024>>>(in, out, 256);
    }},
    {"spills", [] { (fixed() ? mix<256> : mix<1024>)<<<MILLION / 256, 256>>>(in, out, 64); }},
    {"fp64", [] { (fixed() ? relax<float> : relax<double>)<<<4 * MILLION / 256, 256>>>(in, out, 4 * MILLION, 1024); }},
    {"small-grid", [] { relax<float><<<fixed() ? MILLION / 256 : 4, 256>>>(in, out, MILLION, 256); }},  // cause: small-grid
    {"small-blocks", [] {
        int threads = fixed() ? 256 : 4;
        relax<float><<<MILLION / threads, threads>>>(in, out, MILLION, 2048);  // cause: small-blocks
    }},
    // Shared memory that the kernel never uses leaves room for few blocks.
    {"occupancy", [] { twice<<<COUNT / 128, 128, fixed() ? 0 : 48 * 1024>>>(in, out); }},  // cause: occupancy
    {"latency", [] { (fixed() ? sum_bytes<16> : sum_bytes<1>)<<<MILLION / 256, 256>>>((unsigned char *)in, out, 256); }},
    {"no-tensor-cores", [] {
        const half *a = halves(), *b = a + ORDER * ORDER;
        if (fixed()) product_by_tensor_cores<<<dim3(ORDER / 64, ORDER / 256), dim3(32, 4)>>>(a, b, out);
        else product_by_threads<<<dim3(ORDER / 64, ORDER / 64), dim3(16, 16)>>>(a, b, out);
    }},
    {"device-memory", [] {
        if (fixed()) sum_rows<<<MILLION / 256, 256>>>(halves(), out);
        else sum_rows<<<MILLION / 256, 256>>>(in, out);
    }},
    {"on-chip-memory", [] {
        if (fixed()) running_sums<<<dim3(SIDE / 32, ORDER / WINDOW / 8), TILE>>>(in, out);
        else window_sums<<<dim3(SIDE / 32, ORDER / 8), TILE>>>(in, out);
    }},
    {"compute", [] { (fixed() ? waves<true> : waves<false>)<<<4 * MILLION / 256, 256>>>(in, out, 128); }},
    // Nothing is left to gain, so its fix is a tempting change: larger blocks.
    {"near-peak", [] {
        int threads = fixed() ? 512 : 256;
        copy<<<COUNT / 4 / threads, threads>>>((float4 *)in, (float4 *)out);
    }},
    // The fault is in how it is built.
    {"debug-build", [] { relax<float><<<MILLION / 256, 256>>>(in, out, MILLION, 256); }},
};

int main(int count, char **words) {
    in = filled<float>(), out = (float *)on_device(COUNT * sizeof(float));
    for (int at = 2; at < count; at++) {
        begin(words[at]);
        measure(KERNELS.at(words[1]));
        print_result(KERNELS.at(words[1]));
    }
}
