// What the C++ programs share. A sleep stands for a device; all other work is real.
#pragma once
#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstring>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;
using std::this_thread::sleep_for;
constexpr int ITEMS = 96, SKIPPED = 12, END = -1;
inline bool fixed, decoy;

inline void choose_variant(int argc, char** argv) {
    fixed = argc > 1 && !std::strcmp(argv[1], "fix");
    decoy = argc > 1 && !std::strcmp(argv[1], "decoy");
}

inline void print_pace(std::vector<Clock::time_point> finished) {
    std::sort(finished.begin(), finished.end());
    std::chrono::duration<double, std::milli> steady = finished[ITEMS - SKIPPED - 1] - finished[SKIPPED];
    std::printf("pace_ms %f\n", steady.count() / (ITEMS - 2 * SKIPPED - 1));
}

class Channel {
  public:
    void push(int item) {
        std::unique_lock<std::mutex> lock(mutex);
        while (items.size() >= 3) has_room.wait(lock);
        items.push_back(item);
        has_item.notify_one();
    }

    int pop() {
        std::unique_lock<std::mutex> lock(mutex);
        while (items.empty()) has_item.wait(lock);
        int item = items.front();
        items.pop_front();
        has_room.notify_one();
        return item;
    }

  private:
    std::mutex mutex;
    std::condition_variable has_item, has_room;
    std::deque<int> items;
};
