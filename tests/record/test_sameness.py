"""Real programs print the same and end with the same code, recorded or not, on the oldest and the newest Python."""

import sys

import pytest

from tests.support.optional import newest_python, nsys, package_of, program

TOTAL = """
    def total(n):
        result = 0
        for i in range(n):
            result += abs(i)
        return result
    """
IN_A_BARE_PYTHON = """
    import subprocess, sys
    def elsewhere(code, data):
        done = subprocess.run([sys.executable, "-I", "-c", code], input=data, env={}, stdout=subprocess.PIPE)
        print(done.stdout, done.returncode)
    """
# Each has the packages that it needs, its text, and ranges that the recording must hold, with their counts.
PROGRAMS = {
    "surroundings": (
        "",
        """
        import inspect, sys, traceback, types, warnings
        def look(a):
            for i in range(2): pass
            print([each.function for each in inspect.stack()], list(globals()), sys.path[0], __file__)
            warnings.warn("from the caller's caller", stacklevel=3)
        def own(a):
            for i in range(2): pass
            return locals()
        look(1), print(type(__loader__), __spec__, __package__, __cached__ if sys.version_info < (3, 15) else 0)
        print(types.FunctionType(own.__code__, {"__builtins__": {"range": range, "locals": locals}})(2))
        class Answers(dict):
            def __missing__(self, name): return name
        class Meta(type):
            def __prepare__(*_): return Answers()
        class Odd(metaclass=Meta):
            def method(self): return 3
        print(Odd().method())
        sys.exit("it failed")
        """,
        {"look": 1},
    ),
    "marshal": (
        "",
        f"""{TOTAL}{IN_A_BARE_PYTHON}
    import marshal
    load = "import marshal, sys; print(type(lambda: 0)(marshal.load(sys.stdin.buffer), globals())(5))"
    elsewhere(load, marshal.dumps(total.__code__)), total(5)
    """,
        {"total": 1},
    ),
    "pickling": (
        "cloudpickle dill numba",
        f"""{TOTAL}{IN_A_BARE_PYTHON}
    import cloudpickle, dill
    load = "import pickle, numba, sys; print(numba.njit(pickle.load(sys.stdin.buffer))(5))"
    for data in cloudpickle.dumps(total), dill.dumps(total, recurse=True):
        print(b"gpuwhy_" in data), elsewhere(load, data)
    print(total(5))
    """,
        {"total": 1},
    ),
    "fork and spawn": (
        "",
        f"""{TOTAL}
    import multiprocessing
    if __name__ == "__main__":
        for method in "fork", "spawn", "forkserver":
            pool = multiprocessing.get_context(method).Pool(2)
            print(pool.map(total, range(4))), pool.close(), pool.join()
    """,
        {"total": 12},
    ),
    "joblib": (
        "joblib",
        f"""{TOTAL}
    import joblib
    print(joblib.Parallel(2)(joblib.delayed(total)(n) for n in range(6)))
    """,
        {"total": 6},
    ),
    "dask": (
        "dask cloudpickle",
        f"""{TOTAL}
    import dask
    if __name__ == "__main__":
        for scheduler in "threads", "processes":
            tasks = [dask.delayed(total, pure=True)(n) for n in range(3)]
            print(dask.compute(*tasks, scheduler=scheduler, num_workers=2))
    """,
        {"total": 6},
    ),
    "numba": (
        "numba",
        f"""{TOTAL}
    import numba
    later = numba.njit(total)
    @numba.njit
    def twice(n):
        return 2 * later(n)
    def main():
        def closure(n): return n + 1
        print(twice(10), later(4), numba.njit(closure)(1))
    main()
    """,
        {"main": 1, "total": 0},
    ),
}
COMPILED = """
    import torch
    def activate(x):
        for _ in range(2):
            x = x.relu() + 1
        return x
    class Net(torch.nn.Module):
        def forward(self, x):
            return activate(x) * 2
    def broken(x):
        x = activate(x)
        print(end="")
        for _ in range(2):
            x = x + 1
        return x
    graphs = []
    def backend(graph, _):
        graphs.append(len(graph.graph.nodes))
        return graph
    net, broken = torch.compile(Net(), fullgraph=True, backend=backend), torch.compile(broken, backend=backend)
    def step(size):
        return net(torch.ones(size)).sum().item(), broken(torch.ones(size)).sum().item()
    print([step(size) for size in (2, 2, 3, 4)], graphs, torch.jit.script(Net())(torch.ones(1)).item())
    """
RANKS = """
    import os, torch, torch.distributed as distributed
    out = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Gloo prints there, from both ranks at once
    distributed.init_process_group("gloo")
    def step(x):
        x = x @ x
        distributed.all_reduce(x)
        return x.sum().item()
    sums = [step(torch.ones(8, 8)) for _ in range(5)]
    if distributed.get_rank() == 0:
        print(sums, file=out, flush=True)
    distributed.destroy_process_group()
    """


def both_ways(shell, command, backend="host"):
    """The counts of the recorded ranges, by their names less their places."""
    plain, recorded = shell.run(*command), shell.record("--", *command, backend=backend)
    assert plain.out and recorded.out.startswith(plain.out), plain.err + recorded.err
    assert recorded.returncode == plain.returncode
    return plain, recorded, {name.split(" (")[0]: count for name, count in shell.counts().items()}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program(shell, python, name):
    packages, text, expected = PROGRAMS[name]
    for each in packages.split():
        package_of(python, each)
    shell.write("program.py", text)
    plain, recorded, counts = both_ways(shell, [python, "program.py"])
    assert plain.returncode == (name == "surroundings") and "Traceback" not in plain.err
    assert [
        line for line in recorded.err.splitlines() if not line.startswith("gpuwhy:")
    ] == plain.err.splitlines()
    assert {each: counts.get(each, 0) for each in expected} == expected


def test_numba_compiles_for_cuda(shell):
    package_of(sys.executable, "numba_cuda"), program("nvcc")
    text = f"""{TOTAL}
    from numba import cuda, int32
    print(".func" in cuda.compile_ptx(total, (int32,), device=True, cc=(8, 0))[0])
    """
    assert both_ways(shell, [sys.executable, shell.write("program.py", text)])[0].out == "True\n"


@pytest.fixture(params=["current", "newest"])
def python_with_torch(request):
    """torch.compile and torchrun do not exist for Python 3.6."""
    python = sys.executable if request.param == "current" else newest_python()
    package_of(python, "torch")
    return python


@pytest.mark.parametrize("backend", ["torch", "nsys"])
def test_torch_compile_makes_the_same_graphs(shell, python_with_torch, backend):
    backend == "torch" or nsys()
    counts = both_ways(shell, [python_with_torch, shell.write("net.py", COMPILED)], backend)[2]
    assert counts["step"] == 4


def test_torchrun(shell, python_with_torch):
    shell.env |= {"GLOO_SOCKET_IFNAME": "lo"}
    launch = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    counts = both_ways(shell, [python_with_torch, *launch, shell.write("ranks.py", RANKS)], "torch")[2]
    assert counts["step"] == counts["aten::mm"] == 10
