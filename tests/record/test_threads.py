"""Real concurrent programs. The slow stage is many times slower than the rest, so that no load can hide it."""

import sys

import pytest

import gpuwhy
from tests.support import by
from tests.support.optional import nsys, program

STAGES = """
    import time

    def read():
        time.sleep(0.001)

    def infer(frame):
        time.sleep(0.04)

    def show(result):
        time.sleep(0.001)
    """
QUEUES = """
    import {module}
    from stages import infer, read, show

    def reader():
        for _ in range(24):
            frames.put(read())

    def worker():
        for _ in range(24):
            results.put(infer(frames.get()))

    frames, results = {queue}(2), {queue}(2)
    for each in (reader, worker):
        {thread}(target=each).start()
    for _ in range(24):
        show(results.get())
    """
POOL = """
    from concurrent.futures import ThreadPoolExecutor
    from stages import infer, show

    with ThreadPoolExecutor(2) as pool:
        for result in pool.map(infer, range(48)):
            show(result)
    """
TASKS = """
    import asyncio

    async def infer(frame):
        await asyncio.sleep(0.04)

    async def reader(frames):
        for number in range(24):
            await asyncio.sleep(0.001)
            await frames.put(number)

    async def worker(frames):
        for _ in range(24):
            await infer(await frames.get())

    async def main():
        frames = asyncio.Queue(2)
        await asyncio.gather(reader(frames), worker(frames))

    asyncio.new_event_loop().run_until_complete(main())
    """
THREADS = QUEUES.format(module="queue, threading", queue="queue.Queue", thread="threading.Thread")
PROCESSES = QUEUES.format(
    module="multiprocessing; mp = multiprocessing.get_context('fork')", queue="mp.Queue", thread="mp.Process"
)
LOCKED = """
    import queue, threading
    from stages import infer, show

    def worker():
        for _ in range(10):
            item = jobs.get()
            with lock:
                infer(item)
            results.put(item)

    jobs, results, lock = queue.Queue(), queue.Queue(), threading.Lock()
    for _ in range(3):
        threading.Thread(target=worker).start()
    for number in range(30):
        jobs.put(number)
    for _ in range(30):
        show(results.get())
    """
POLLING = """
    import queue, threading, time
    from stages import read

    def server():
        for _ in range(16):
            requests.get()
            time.sleep(0.005)
            replies.put(read())

    def fetch():
        while replies.empty():
            time.sleep(0.001 if tries.pop() else 0.06)
        return replies.get()

    requests, replies = queue.Queue(), queue.Queue()
    threading.Thread(target=server).start()
    for number in range(16):
        tries = [False] * 9 + [True]
        requests.put(number)
        fetch()
    """
FLAT = """
    import time
    count = 0
    while True:
        time.sleep(0.001)
        time.sleep(0.05)
        count += 1
        if count == 20:
            break
    """
NATIVE = """
    #include <chrono>
    #include <condition_variable>
    #include <mutex>
    #include <thread>
    std::mutex guard;
    std::condition_variable changed;
    int waiting = 0;
    void decode() { std::this_thread::sleep_for(std::chrono::milliseconds(40)); }
    void show() { std::this_thread::sleep_for(std::chrono::milliseconds(2)); }
    int main() {
        std::thread producer([] {
            for (int i = 0; i < 30; i++) {
                decode();
                std::lock_guard<std::mutex> held(guard);
                waiting++;
                changed.notify_one();
            }
        });
        for (int i = 0; i < 30; i++) {
            std::unique_lock<std::mutex> held(guard);
            while (!waiting) changed.wait(held);
            waiting--;
            held.unlock();
            show();
        }
        producer.join();
    }
    """


def recorded(shell, text, python=sys.executable, backend="host"):
    shell.write("stages.py", STAGES), shell.write("app.py", text)
    assert shell.record("--", python, "app.py", backend=backend).returncode == 0
    return shell.report()


def pace_setter(found):
    (stage,) = [each for each in found["stages"] if each["sets_pace"]]
    return stage


@pytest.mark.parametrize(
    "text", [THREADS, PROCESSES, POOL, TASKS], ids=["threads", "processes", "pool", "tasks"]
)
def test_the_slow_stage_and_its_line(shell, python, text):
    found = recorded(shell, text, python)
    assert (found["findings"][0]["id"], found["bottleneck"]["name"]) == ("slow-stage", "infer")
    assert (found["bottleneck"]["file"], found["bottleneck"]["line"]) == (
        ("app.py", 4) if text is TASKS else ("stages.py", 7)
    )
    assert (pace_setter(found)["name"], pace_setter(found)["workers"]) == ("infer", 2 if text is POOL else 1)
    assert "cpu-loop" not in by(found["findings"], "id")


@pytest.mark.parametrize("backend", ["host", "nsys"])
def test_only_the_slow_stage_saves_and_items_queue_before_it(shell, backend):
    if backend == "nsys":
        nsys()
    found = recorded(shell, THREADS, backend=backend)
    capture = gpuwhy.open(shell.folder / "run.gpuwhy")
    assert capture.whatif(speedup={"read": 4}).predicted_ns > 0.9 * found["iterations"]["mean_ns"]
    assert capture.whatif(speedup={"infer": 2}).predicted_ns < 0.7 * found["iterations"]["mean_ns"]
    assert capture.whatif(speedup={"stages.py:7": 2}).predicted_ns < 0.7 * found["iterations"]["mean_ns"]
    latency = found["latency"]
    assert latency["median_ns"] > latency["queued_ns"] > 1.5 * found["iterations"]["median_ns"]


def test_a_lock(shell, python):
    assert recorded(shell, LOCKED, python)["findings"][0]["id"] == "lock-contention"


def test_polling(shell, python):
    found = recorded(shell, POLLING, python)
    assert (found["findings"][0]["id"], found["bottleneck"]["name"]) == ("polling", "fetch")


def test_a_flat_script_has_iterations_and_a_slowest_line(shell, python):
    found = recorded(shell, FLAT, python)
    assert (found["iterations"]["count"], found["bottleneck"]["line"]) == (20, 5)


@pytest.mark.parametrize("backend", ["host", "nsys"])
def test_a_condition_wait_in_cpp_is_not_a_cpu_loop(shell, backend):
    if backend == "nsys":
        nsys()
    shell.write("app.cpp", NATIVE), shell.gpuwhy("instrument", "app.cpp", "-o", "out")
    assert shell.run(program("g++"), "-pthread", "out/app.cpp", "-o", "app", "-ldl").err == ""
    shell.record("--", "./app", backend=backend)
    found = shell.report()
    assert pace_setter(found)["name"] == "decode" and "cpu-loop" not in by(found["findings"], "id")


def test_a_loop_nest_that_calls_nothing_gets_one_range(shell):
    shell.write(
        "a.c", "void f(int *a) { for (int y = 0; y < 9; y++) for (int x = 0; x < 9; x++) a[x] += y; }"
    )
    assert "1 function and 1 loop" in shell.gpuwhy("instrument", "a.c", "-o", "out").out
