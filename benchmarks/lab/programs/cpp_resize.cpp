// Three threads. The resize works on every row; the fix takes every second one.
#include "common.h"

std::vector<float> picture(1 << 14, 0.5f);
volatile float sink;

int read_frame(int number) {
    sleep_for(microseconds(4000));
    return number;
}

int resize(int frame) {
    float total = 0;
    for (int row = 0; row < 600; row += fixed ? 2 : 1) {
        for (float pixel : picture) total = total * 0.5f + pixel;
    }
    sink = total;
    return frame;
}

void infer(int) { sleep_for(microseconds(decoy ? 3000 : 8000)); }

int main(int argc, char** argv) {
    choose_variant(argc, argv);
    Channel frames, tensors;
    std::thread reader([&] {
        for (int number = 0; number < ITEMS; ++number) frames.push(read_frame(number));
    });
    std::thread resizer([&] {
        for (int number = 0; number < ITEMS; ++number) tensors.push(resize(frames.pop()));
    });
    std::vector<Clock::time_point> finished;
    for (int number = 0; number < ITEMS; ++number) {
        infer(tensors.pop());
        finished.push_back(Clock::now());
    }
    reader.join();
    resizer.join();
    print_pace(finished);
}
