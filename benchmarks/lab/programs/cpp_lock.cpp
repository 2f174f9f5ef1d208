// Two workers hold one mutex around their inference. The fix holds it only to store the result.
#include "common.h"

Channel jobs;
std::mutex results_mutex;
std::vector<Clock::time_point> finished;

int read_frame(int number) {
    sleep_for(microseconds(decoy ? 1000 : 4000));
    return number;
}

void infer(int) { sleep_for(microseconds(24000)); }

void draw(int) { sleep_for(microseconds(3000)); }

void handle(int frame) {
    if (fixed) infer(frame);
    {
        std::lock_guard<std::mutex> lock(results_mutex);
        if (!fixed) infer(frame);
        finished.push_back(Clock::now());
    }
    draw(frame);
}

void worker() {
    for (int frame = jobs.pop(); frame != END; frame = jobs.pop()) handle(frame);
}

int main(int argc, char** argv) {
    choose_variant(argc, argv);
    std::thread first(worker), second(worker);
    for (int number = 0; number < ITEMS + 2; ++number) jobs.push(number < ITEMS ? read_frame(number) : END);
    first.join();
    second.join();
    print_pace(finished);
}
