// faults FINDING VARIANT...  Each function sets up one planted fault, or its fix, and returns a step.
#include "harness.cuh"

#include <cstring>
#include <map>
#include <vector>

const size_t MB = 1 << 20;
const auto IN = cudaMemcpyHostToDevice, OUT = cudaMemcpyDeviceToHost;

__global__ void scale(float *data, size_t count) {
    for (size_t at = blockIdx.x * blockDim.x + threadIdx.x; at < count; at += gridDim.x * blockDim.x) data[at] *= 2;
}

static void finish(double host_us = 50) {
    prepare(host_us);
    CHECK(cudaDeviceSynchronize());
}

Step gpu_bound() {
    return [] { launch(fixed() ? 2000 : 4000), finish(1000); };
}

Step launch_bound() {
    cudaStream_t stream = new_stream();
    auto launches = [=] { for (int each = 0; each < 200; each++) launch(1, stream); };
    cudaGraphExec_t ready = nullptr;
    if (fixed()) {
        cudaGraph_t graph;
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        launches();
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&ready, graph, nullptr, nullptr, 0));
    }
    return [=] { ready ? (void)cudaGraphLaunch(ready, stream) : launches(), finish(0); };
}

Step sync_per_launch() {
    return [] {
        for (int each = 0; each < 100; each++) {
            launch(10);
            if (!fixed()) cudaDeviceSynchronize();
        }
        finish(20);
    };
}

Step implicit_sync() {
    char *device = on_device(4), *host = pinned(4);
    return [=] {
        launch(3000);
        fixed() ? cudaMemcpyAsync(host, device, 4, OUT) : cudaMemcpy(host, device, 4, OUT);
        spin(2500);
        prepare(50);
    };
}

Step polling() {
    cudaEvent_t done;
    CHECK(cudaEventCreateWithFlags(&done, cudaEventBlockingSync));
    return [=] {
        launch(3000), cudaEventRecord(done), prepare(1000);
        if (fixed()) cudaEventSynchronize(done);
        else while (cudaEventQuery(done) == cudaErrorNotReady) spin(20);
    };
}

Step gpu_gap() {
    return [] {
        launch(1000), finish(500);
        GPUWHY_RANGE(2, "write_log")
        spin(fixed() ? 0 : 5000);
    };
}

Step slowdown() {
    return [index = 0]() mutable { launch(++index % 10 == 0 && !fixed() ? 20000 : 2000), finish(1000); };
}

Step alloc_in_loop() {
    return [] {
        char *staging = fixed() ? nullptr : pinned(16 * MB);
        launch(1000), finish(500);
        if (staging) cudaFreeHost(staging);
    };
}

static Step copying(char *host, size_t bytes) {
    char *device = on_device(bytes);
    return [=] { cudaMemcpyAsync(device, host, bytes, IN), launch(200), finish(100); };
}

Step pageable_copy() { return copying(fixed() ? pinned(64 * MB) : (char *)std::memset(std::malloc(64 * MB), 1, 64 * MB), 64 * MB); }

Step copy_bound() { return copying(pinned(128 * MB), fixed() ? 64 * MB : 128 * MB); }

Step small_copies() {
    char *device = on_device(MB), *host = pinned(MB);
    return [=] {
        const int pieces = fixed() ? 1 : 256, bytes = 65536 / pieces;
        for (int each = 0; each < pieces; each++) cudaMemcpyAsync(device + each * bytes, host + each * bytes, bytes, IN);
        launch(200), finish(100);
    };
}

Step no_overlap() {
    char *device = on_device(64 * MB), *host = pinned(64 * MB);
    cudaStream_t kernels = new_stream(), copies = fixed() ? new_stream() : kernels;
    return [=] { cudaMemcpyAsync(device, host, 64 * MB, IN, copies), launch(2500, kernels), finish(1000); };
}

Step repeated_copy() {
    char *weights = on_device(64 * MB), *host = pinned(64 * MB);
    return [=] {
        if (!fixed()) cudaMemcpyAsync(weights, host, 64 * MB, IN);
        launch(2000), finish(1000);
    };
}

Step round_trip() {
    char *device = on_device(32 * MB), *host = pinned(32 * MB);
    return [=] {
        launch(500);
        if (!fixed()) cudaMemcpy(host, device, 32 * MB, OUT), cudaMemcpy(device, host, 32 * MB, IN);
        launch(500), finish(200);
    };
}

Step few_threads() {
    float *data = (float *)on_device(4 * MB);
    return [=] { scale<<<fixed() ? 4096 : 1, fixed() ? 256 : 32>>>(data, MB), finish(); };
}

Step low_concurrency() {
    std::vector<cudaStream_t> streams(2, new_stream());
    if (fixed()) streams[1] = new_stream();
    return [=] {
        for (int each = 0; each < 8; each++) launch(500, streams[each % 2], (multiprocessors() + 2) / 3);
        finish(1000);
    };
}

Step page_faults() {
    float *data;
    CHECK(cudaMallocManaged(&data, 8 * MB));
    auto prefetch = [=](bool to_host) {
#if CUDART_VERSION >= 13000
        cudaMemPrefetchAsync(data, 8 * MB, {to_host ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, 0}, 0);
#else
        cudaMemPrefetchAsync(data, 8 * MB, to_host ? cudaCpuDeviceId : 0);
#endif
        cudaGetLastError();  // a Jetson cannot prefetch
    };
    return [=] {
        for (size_t at = 0; at < 2 * MB; at += 1024) data[at] = 1;
        if (fixed()) prefetch(false);
        scale<<<4096, 256>>>(data, 2 * MB);
        if (fixed()) prefetch(true);
        finish();
    };
}

Step memory_bound() {
    float *data = (float *)on_device(256 * MB);
    return [=] { scale<<<65536, 256>>>(data, fixed() ? 32 * MB : 64 * MB), finish(); };
}

int main(int count, char **words) {
    const std::map<std::string, Step (*)()> faults = {
        {"gpu-bound", gpu_bound}, {"launch-bound", launch_bound}, {"sync-per-launch", sync_per_launch},
        {"implicit-sync", implicit_sync}, {"polling", polling}, {"gpu-gap", gpu_gap}, {"slowdown", slowdown},
        {"alloc-in-loop", alloc_in_loop}, {"pageable-copy", pageable_copy}, {"copy-bound", copy_bound},
        {"small-copies", small_copies}, {"no-overlap", no_overlap}, {"repeated-copy", repeated_copy},
        {"round-trip", round_trip}, {"few-threads", few_threads}, {"low-concurrency", low_concurrency},
        {"page-faults", page_faults}, {"memory-bound", memory_bound},
    };
    for (int at = 2; at < count; at++) {
        begin(words[at]);
        measure(faults.at(words[1])());
    }
}
