// What the CUDA programs share: work of a known length on each side, and the timing of a variant.
#pragma once
#include "gpuwhy_ranges.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>

#define CHECK(call)                                                              \
    if (cudaError_t error = (call)) {                                            \
        std::fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error));      \
        std::exit(1);                                                            \
    }

using Clock = std::chrono::steady_clock;
using Step = std::function<void()>;

// One of planted, fix, and the decoys faster-kernel, faster-host and no-sync.
static std::string variant;
static Clock::time_point variant_began;
static bool fixed() { return variant == "fix"; }
static void begin(const char *name) { variant = name, variant_began = Clock::now(); }

// Arithmetic, and not a timer, whose ticks are too coarse for short kernels.
__global__ void work(long rounds, float *sink) {
    float value = threadIdx.x;
    for (long round = 0; round < rounds; round++) value = value * 0.999f + 1;
    if (value < 0) *sink = value;
}

static int multiprocessors() {
    static int count = 0;
    if (!count) CHECK(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0));
    return count;
}

// About that many microseconds at 1.5 GHz.
static void launch(double us, cudaStream_t stream = 0, int blocks = 0) {
    long rounds = 375 * us / (variant == "faster-kernel" ? 2 : 1);
    work<<<blocks ? blocks : multiprocessors(), 128, 0, stream>>>(rounds, nullptr);
}

static void spin(double us) {
    for (auto began = Clock::now(); Clock::now() - began < std::chrono::duration<double, std::micro>(us);) {}
}

static void prepare(double us) {
    GPUWHY_RANGE(0, "prepare")
    spin(variant == "faster-host" ? us / 2 : us);
}

static char *on_device(size_t bytes) {
    char *memory;
    CHECK(cudaMalloc(&memory, bytes));
    return memory;
}

static char *pinned(size_t bytes) {
    char *memory;
    CHECK(cudaMallocHost(&memory, bytes));
    return memory;
}

static cudaStream_t new_stream() {
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

// Prints the time of a steady step, and that of the whole variant with its set-up.
static void measure(const Step &step, int count = 30) {
    const int warmup = 3;
    Clock::time_point began;
    for (int index = 0; index < warmup + count; index++) {
        if (index == warmup) {
            CHECK(cudaDeviceSynchronize());
            began = Clock::now();
        }
        GPUWHY_RANGE(1, "step")
        step();
    }
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaGetLastError());
    std::chrono::duration<double, std::milli> taken = Clock::now() - began, whole = Clock::now() - variant_began;
    std::printf("pace_ms %s %f\n", variant.c_str(), taken.count() / count);
    std::printf("whole_ms %s %f\n", variant.c_str(), whole.count());
}
