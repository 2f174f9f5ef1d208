// A pool of two threads decodes for one consumer. The fix is a pool of four.
#include "common.h"

Channel jobs, pictures;

int decode(int number) {
    sleep_for(microseconds(52000 + number % 5 * 1000));
    return number;
}

void infer(int) { sleep_for(microseconds(decoy ? 3000 : 8000)); }

void decoder() {
    for (int job = jobs.pop(); job != END; job = jobs.pop()) pictures.push(decode(job));
}

int main(int argc, char** argv) {
    choose_variant(argc, argv);
    const int workers = fixed ? 4 : 2;
    std::vector<std::thread> threads;
    for (int worker = 0; worker < workers; ++worker) threads.emplace_back(decoder);
    threads.emplace_back([&] {
        for (int number = 0; number < ITEMS + workers; ++number) jobs.push(number < ITEMS ? number : END);
    });
    std::vector<Clock::time_point> finished;
    for (int number = 0; number < ITEMS; ++number) {
        infer(pictures.pop());
        finished.push_back(Clock::now());
    }
    for (auto& each : threads) each.join();
    print_pace(finished);
}
