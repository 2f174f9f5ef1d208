// A video detector, as people write it: a thread that for each frame allocates, copies, infers, waits and frees.
// Its tempting change is to drop the wait, which then moves into cudaFreeHost.
#include "harness.cuh"

#include <thread>

const size_t INPUT = 608 * 608 * 3 * 4, OUTPUT = 1 << 20;

struct Buffers {
    char *input = pinned(INPUT), *output = pinned(OUTPUT);
    char *device_input = on_device(INPUT), *device_output = on_device(OUTPUT);
    ~Buffers() { cudaFreeHost(input), cudaFreeHost(output), cudaFree(device_input), cudaFree(device_output); }
};

static void enqueue(Buffers &buffers, cudaStream_t stream) {
    {
        GPUWHY_RANGE(2, "process_input")
        spin(8000);
    }
    cudaMemcpyAsync(buffers.device_input, buffers.input, INPUT, cudaMemcpyHostToDevice, stream);
    for (int layer = 0; layer < 100; layer++) launch(250, stream);
    cudaMemcpyAsync(buffers.output, buffers.device_output, OUTPUT, cudaMemcpyDeviceToHost, stream);
}

static void process_outputs() {
    GPUWHY_RANGE(3, "process_outputs")
    spin(6000);
}

static void one_at_a_time(cudaStream_t stream) {
    measure([&] {
        {
            Buffers buffers;
            enqueue(buffers, stream);
            if (variant != "no-sync") cudaStreamSynchronize(stream);
        }
        process_outputs();
    });
}

static void double_buffered(cudaStream_t stream) {
    Buffers buffers[2];
    cudaEvent_t done[2];
    for (auto &each : done) CHECK(cudaEventCreate(&each));
    int now = 0;
    measure([&] {
        enqueue(buffers[now], stream);
        cudaEventRecord(done[now], stream);
        cudaEventSynchronize(done[now = 1 - now]);
        process_outputs();
    });
}

int main(int count, char **words) {
    for (int at = 2; at < count; at++) {
        begin(words[at]);
        std::thread([] { (fixed() ? double_buffered : one_at_a_time)(new_stream()); }).join();
    }
}
