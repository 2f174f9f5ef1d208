"""Instrumented Python behaves as it does without gpuwhy, under each Python."""

import sys

import pytest

from gpuwhy.readers.load import read
from tests.support.optional import nsys

TRICKY = '''
    """The module's text."""
    import asyncio, contextlib, inspect, pickle, sys, threading, traceback
    import helper
    total = 0

    def plain(a, b=2):
        """Its text."""
        global total
        for i in range(3):
            total += i
            if i == 1:
                break
        else:
            total = -1
        while True:
            try:
                return sorted(locals()), sys._getframe().f_lineno, inspect.stack()[1].function
            finally:
                total += 100

    def counter():
        count = 0
        def step():
            nonlocal count
            count += 1
            return count
        return step

    def numbers(n):
        try:
            for i in range(n):
                doubled = 2 * i
                sent = yield doubled
                print("sent", sent)
        finally:
            print("closed")

    @contextlib.contextmanager
    def managed():
        print("in")
        yield 1
        print("out")

    async def task(name):
        for i in range(2):
            print(name, i)
            await asyncio.sleep(0)
        return [each async for each in stream()]

    async def stream():
        yield "é"

    async def both():
        return await asyncio.gather(*[asyncio.ensure_future(task(name)) for name in "ab"])

    class Base:
        __hidden = 4
        def size(self): return self.__hidden

    class Child(Base):
        def size(self):
            return super().size() + 1

    print(__doc__, plain.__doc__, plain(1), total, counter()(), Child().size(), __name__, sys.argv)
    generator = numbers(3)
    print(next(generator), generator.send("x"), generator.close())
    with managed() as one:
        print(one, pickle.loads(pickle.dumps(plain)) is plain, inspect.getsource(Base.size))
    print(ascii(asyncio.new_event_loop().run_until_complete(both())))
    thread = threading.Thread(target=helper.work)
    thread.start()
    thread.join()
    try:
        helper.fail()
    except KeyError:
        traceback.print_exc(file=sys.stdout)
    helper.fail()
    '''
HELPER = """
    def work():
        return sum(range(1000))

    def fail():
        for key in "a":
            {}[key]
    """


def own_lines(text):
    return [line for line in text.splitlines() if not line.startswith("gpuwhy:")]


@pytest.mark.parametrize("how", [["tricky.py"], ["-m", "tricky"]])
def test_output_tracebacks_and_exit_code_are_the_same(shell, python, how):
    shell.write("tricky.py", TRICKY), shell.write("helper.py", HELPER)
    plain = shell.run(python, "-B", *how, "a b")
    recorded = shell.record("--", python, *how, "a b")
    assert "KeyError" in plain.err and plain.returncode == recorded.returncode == 1
    assert recorded.out.startswith(plain.out) and own_lines(recorded.err) == own_lines(plain.err)
    assert shell.run(python, "-B", *how, "a b").out == plain.out  # nothing of ours is left in a .pyc
    counts = shell.counts()
    expected = {
        "plain (tricky.py:6)": 1,
        "for i in range(3) (tricky.py:9)": 1,
        "while True (tricky.py:15)": 1,
        "counter.step (tricky.py:23)": 1,
        "managed (tricky.py:39)": 2,
        "Child.size (tricky.py:61)": 1,
        "work (helper.py:1)": 1,
        "fail (helper.py:4)": 2,
    }
    assert {name: counts.get(name) for name in expected} == expected
    assert counts["task (tricky.py:44)"] >= 4  # it has one for each stretch between its pauses
    assert [each["id"] for each in shell.report()["notices"]] == ["no-cuda"]


@pytest.mark.parametrize("text", ["import broken\n", "def (:\n"])
def test_a_syntax_error_reads_the_same(shell, python, text):
    shell.write("main.py", text), shell.write("broken.py", "x = (\n")
    plain = shell.run(python, "main.py")
    assert "SyntaxError" in plain.err
    assert own_lines(shell.record("--", python, "main.py").err) == own_lines(plain.err)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_child_processes_are_recorded(shell, python, method):
    text = f"""
        import multiprocessing, subprocess, sys
        def square(x):
            return x * x
        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                print(pool.map(square, range(6)))
            subprocess.check_call([sys.executable, "-c", "import pool; pool.square(2)"])
        """
    shell.write("pool.py", text)
    assert "[0, 1, 4, 9, 16, 25]" in shell.record("--", python, "pool.py").out
    assert shell.counts()["square (pool.py:2)"] == 7


HOT = """
    import dis, sys, time
    def tiny(x):
        return x + 1
    def fib(n):
        return n if n < 2 else fib(n - 1) + fib(n - 2)
    def closure(i):
        def inner():
            return i
        return inner
    def slow():
        time.sleep(0.01)
    for i in range(100000):
        tiny(i), closure(i)()
    fib(20), slow()
    for function in tiny, fib, closure(0):
        print(function.__code__.co_names, list(dis.findlinestarts(function.__code__)))
    if hasattr(sys, "monitoring"):
        print([sys.monitoring.get_local_events(4, each.__code__) for each in (tiny, fib, closure(0))])
    """


def test_a_hot_function_is_folded_and_has_its_own_code_again(shell, python):
    plain = shell.run(python, shell.write("hot.py", HOT))
    assert shell.record("--", python, "hot.py").out.startswith(plain.out)
    report, counts = shell.report(), shell.counts()
    folded = {each["name"]: each["count"] for each in report["recording"]["folded"]}
    assert folded.items() >= dict.fromkeys(["tiny (hot.py:2)", "fib (hot.py:4)"]).items()
    assert counts["tiny (hot.py:2)"] < 50_000 and counts["slow (hot.py:10)"] == 1
    assert report["recording"]["overhead_ns"] > 0


LOOPS = """
    import time
    class Restarts:
        def __iter__(self):
            self.count = 0
            return self
        def __next__(self):
            self.count += 1
            if self.count > 2000:
                print("exhausted")
                raise StopIteration
            return self.count
    class OnlyNext:
        __next__, count = Restarts.__next__, 0
    class Gives:
        def __iter__(self): return OnlyNext()
    def total(items, stop):
        found = 0
        for item in items:
            if item % 2: continue
            if item == stop: break
            found += abs(item)
        else:
            found = -found
        return found
    def count_to(limit, stop):
        tests, at = [], 0
        while tests.append(at) or at < limit:
            at += abs(1)
            if at == stop: break
        else:
            at = -at
        return at, len(tests)
    def down(depth):
        for _ in range(600 if depth else 0):
            yield_ = _ == 300 and down(depth - 1)
        return depth
    import threading
    for stop in 10, 1500, -1:
        for run in [(total, each) for each in (range(2000), Restarts(), Gives())] + [(count_to, 2000), (count_to, 3)]:
            thread = threading.Thread(target=lambda: print(run[0](run[1], stop), run[0](run[1], stop)))
            thread.start(), thread.join()
    print(down(2))
    """


def test_a_loop_goes_on_where_it_was_when_its_passes_are_no_longer_marked(shell, python):
    plain = shell.run(python, shell.write("loops.py", LOOPS))
    assert plain.returncode == 0 and shell.record("--", python, "loops.py").out.startswith(plain.out)


def test_loops_have_a_range_each_time_however_they_end(shell, python):
    text = """
        import time
        def frame(n):
            at = 0
            while at < 50:
                at += 1
                if at % 2: continue
            time.sleep(0.002)
            try:
                for i in range(9):
                    if i == n: raise KeyError
                    if n == 3:
                        while True:
                            break
            except KeyError:
                pass
            time.sleep(0.02)
        for n in range(12): frame(n)
        """
    shell.record("--", python, shell.write("p.py", text))
    ranges = {row["name"].split(" (p.py")[0]: row for row in shell.report()["ranges"]}
    counts = {
        "frame": 12,
        "while at < 50": 12,
        "for i in range(9)": 12,
        "while True": 3,
        "for n in range(12)": 1,
    }
    assert {name: row["count"] for name, row in ranges.items()} == counts
    assert ranges["for i in range(9)"]["total_ns"] < ranges["frame"]["total_ns"] - 12 * 20e6


def test_a_loop_is_named_without_its_strings(shell, python):
    shell.write("p.py", "for word in 'hunter2 #'.split():  # note\n    print(word)\n")
    shell.record("--", python, "p.py")
    assert shell.counts() == {"for word in '...'.split() (p.py:1)": 1}


@pytest.mark.parametrize("backend", ["host", "nsys"])
def test_one_long_loop_of_short_passes_is_found_and_is_not_the_iterations(shell, python, backend):
    backend == "host" or nsys()
    text = """
        def count(n):
            found = 0
            for i in range(n):
                found += sum(j % 7 for j in range(20))
            return found
        count(400000)
        """
    shell.record("--", python, shell.write("p.py", text), backend=backend)
    report = shell.report()
    first = report["findings"][0]
    assert (first["id"], first["locations"][0]["line"], report["iterations"]["count"]) == (
        "cpu-loop",
        3,
        None,
    )


@pytest.mark.parametrize("backend", ["host", "nsys"])
def test_a_loop_of_long_passes_has_its_line_named_and_none_of_the_profilers_code(shell, backend):
    backend == "host" or nsys()
    shell.write("p.py", "found = 0\nfor i in range(300):\n    found += sum(j % 7 for j in range(100000))\n")
    shell.record("--", sys.executable, "p.py", backend=backend)
    report = shell.report()
    assert (report["bottleneck"]["file"], report["bottleneck"]["line"]) == ("p.py", 3)
    assert not [each for each in report["hot_functions"] if "nvperf" in each["name"]]


def test_a_loop_that_ends_in_an_if_is_sampled_at_its_own_lines(shell, python):
    text = """
        def keep(scores):
            for score in scores:
                if score > 0.5:
                    print(score)
        scores = [0.1] * 2000000
        for _ in range(20):
            keep(scores)
        """
    shell.record("--", python, shell.write("p.py", text))
    trace = read(shell.folder / "run.gpuwhy")
    sampled = {trace.names[name].split(";")[0] for name in trace.lines.name}
    in_keep = {each for each in sampled if each.endswith("keep")}
    assert in_keep and in_keep <= {f"p.py({line}): keep" for line in (1, 2, 3)}


def test_a_crash_keeps_the_ranges_so_far(shell):
    shell.write("crash.py", "import os\ndef ok(): pass\ndef die(): os.kill(os.getpid(), 9)\nok(); die()\n")
    assert shell.record("--", sys.executable, "crash.py").returncode == 137
    assert shell.counts() == {"ok (crash.py:2)": 1, "die (crash.py:3)": 1}


def test_another_sitecustomize_still_runs(shell):
    shell.write("lib/sitecustomize.py", "print('mine')")
    shell.write("main.py", "import sitecustomize; print(sitecustomize.__file__)")
    out = shell.record("--env", f"PYTHONPATH={shell.folder / 'lib'}", "--", sys.executable, "main.py").out
    assert out.splitlines()[:2] == ["mine", str(shell.folder / "lib/sitecustomize.py")]


def test_a_file_that_cannot_take_ranges_runs_without(shell):
    loops = "".join(f"{' ' * depth}for i{depth} in range(1):\n" for depth in range(15))
    shell.write("deep.py", f"{loops}{' ' * 15}print('ran')\n")
    assert shell.record("--", sys.executable, "deep.py").out.startswith("ran\n")
    assert "deep.py ran without ranges" in str(shell.report()["notices"])
