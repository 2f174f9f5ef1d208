// first_use COST VARIANT  Costs that a process pays once, so each variant needs a process of its own.
#include "harness.cuh"

#include <map>
#include <thread>
#include <utility>
#include <vector>

using Kernel = void (*)(float, float *);
const int KERNELS = 96;

// Each is long straight code of its own, which takes time to load and to compile.
template <int NUMBER> __global__ void layer(float value, float *sink) {
#pragma unroll
    for (int k = 0; k < 200; k++) value = value * value * 0.25f + (NUMBER + k) * 0.001f;
    if (value < 0) *sink = value;
}

template <int... NUMBERS> static std::vector<Kernel> layers(std::integer_sequence<int, NUMBERS...>) {
    return {layer<NUMBERS>...};
}

static const std::vector<Kernel> LAYERS = layers(std::make_integer_sequence<int, KERNELS>());

// The host's own set-up. A fix does the GPU's one-time work beside it.
static void load_data(const Step &meanwhile) {
    std::thread beside([&] { if (fixed()) meanwhile(); });
    GPUWHY_RANGE(2, "load_data")
    spin(100000);
    beside.join();
}

static void run_layers() {
    for (Kernel each : LAYERS) each<<<1, 32>>>(0.5f, nullptr);
    CHECK(cudaDeviceSynchronize());
}

Step context() {
    load_data([] { CHECK(cudaFree(0)); });
    CHECK(cudaFree(on_device(1 << 20)));
    return [] { launch(1000), cudaDeviceSynchronize(); };
}

Step lazy_loading() {
    CHECK(cudaFree(0));
    load_data([] {
        cudaFuncAttributes attributes;  // asking for these loads a kernel
        for (Kernel each : LAYERS) CHECK(cudaFuncGetAttributes(&attributes, each));
    });
    return run_layers;
}

// The fault is in how it is built: with PTX alone, which the driver must compile.
Step ptx_compilation() { return run_layers; }

// The first step captures a graph of all its launches. The fix captures a short one, and launches that many times.
Step graph_capture() {
    cudaStream_t stream = new_stream();
    const int launches = 2000, captured = fixed() ? 100 : launches;
    return [=, ready = cudaGraphExec_t()]() mutable {
        if (!ready) {
            cudaGraph_t graph;
            CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
            for (int each = 0; each < captured; each++) launch(1, stream);
            CHECK(cudaStreamEndCapture(stream, &graph));
            CHECK(cudaGraphInstantiate(&ready, graph, nullptr, nullptr, 0));
        }
        for (int done = 0; done < launches; done += captured) cudaGraphLaunch(ready, stream);
        CHECK(cudaStreamSynchronize(stream));
    };
}

int main(int, char **words) {
    const std::map<std::string, Step (*)()> costs = {
        {"context", context}, {"lazy-loading", lazy_loading}, {"ptx-compilation", ptx_compilation},
        {"graph-capture", graph_capture},
    };
    begin(words[2]);
    measure(costs.at(words[1])(), 8);
}
