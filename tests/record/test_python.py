"""Instrumented Python behaves as it does without gpuwhy, under each Python."""

import sys

import pytest

from tests.support.optional import package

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
    assert not (shell.folder / "__pycache__").exists()
    counts = shell.counts()
    expected = {
        "plain (tricky.py:6)": 1,
        "for i in range(3) (tricky.py:9)": 1,
        "while True (tricky.py:15)": 1,
        "counter.step (tricky.py:23)": 1,
        "managed (tricky.py:39)": 2,
        "task (tricky.py:44)": 4,
        "Child.size (tricky.py:61)": 1,
        "work (helper.py:1)": 1,
        "fail (helper.py:4)": 2,
    }
    assert {name: counts.get(name) for name in expected} == expected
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


def test_a_hot_tiny_function_is_folded_and_every_call_is_counted(shell, python):
    shell.write("hot.py", "def tiny(x):\n    return x + 1\nfor i in range(200000):\n    tiny(i)\n")
    assert "only counted: tiny (hot.py:1)" in " ".join(shell.record("--", python, "hot.py").out.split())
    facts, ranges = shell.report()["recording"], shell.counts()["tiny (hot.py:1)"]
    assert ranges < 50_000 and facts["folded"] == [{"name": "tiny (hot.py:1)", "count": 200_000 - ranges}]
    assert facts["overhead_ns"] > 0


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


def test_numba_compiles_functions_with_and_without_a_decorator(shell):
    package("numba")
    text = """
        import numba
        def total(n):
            result = 0
            for i in range(n):
                result += i
            return result
        later = numba.njit(total)
        @numba.njit
        def twice(n):
            return 2 * later(n)
        def main():
            print(twice(10), later(4))
        main()
        """
    shell.write("jit.py", text)
    assert shell.record("--", sys.executable, "jit.py").out.startswith("90 6\n")
    assert shell.counts() == {"main (jit.py:11)": 1}


def test_torch_compile_sees_one_unbroken_graph(shell):
    package("torch")
    text = """
        import torch
        def activate(x):
            for _ in range(2):
                x = x.relu() + 1
            return x
        class Net(torch.nn.Module):
            def forward(self, x):
                return activate(x) * 2
        graphs = []
        net = torch.compile(Net(), fullgraph=True, backend=lambda graph, _: graphs.append(graph) or graph)
        def step():
            return net(torch.ones(1)).item()
        print([step() for _ in range(3)], len(graphs), torch.jit.script(Net())(torch.ones(1)).item())
        """
    shell.write("net.py", text)
    assert shell.record("--", sys.executable, "net.py").out.startswith("[6.0, 6.0, 6.0] 1 6.0\n")
    assert shell.counts()["step (net.py:11)"] == 3
