"""Simulated programs that several tests share."""

from hypothesis import strategies as st

from gpuwhy.model.units import MS, US
from gpuwhy.simulate.program import Program


def loop(body, count=12, name="step", program=None):
    """`body(program, index)` repeated, each time inside a range unless `name` is None."""
    program = program or Program()
    for index in range(count):
        if name is None:
            body(program, index)
        else:
            with program.range(name):
                body(program, index)
    program.sync()
    return program


def sample(p, *functions, cycles=1):
    number = len(p.machine.tables["COMPOSITE_EVENTS"])
    p.add("COMPOSITE_EVENTS", id=number, start=p.now, globalTid=p.global_tid, cpuCycles=cycles)
    for depth, function in enumerate(functions):
        p.add("SAMPLING_CALLCHAINS", id=number, symbol=function, module="/app", stackDepth=depth)
    p.cpu(MS)


def steady(kernel_ns=2 * MS, host_ns=0, count=12, kernel="work"):
    def body(p, _):
        p.cpu(host_ns)
        p.launch(kernel, kernel_ns)
        p.launch(f"{kernel}_tail", 20 * US)
        p.sync()

    return loop(body, count)


_stream, _ns = st.integers(7, 9), st.integers(0, 3 * MS)
_STEPS = st.one_of(
    st.tuples(st.just("cpu"), _ns),
    st.tuples(st.just("launch"), st.sampled_from(["a", "b", "ncclAllReduce"]), _ns, _stream),
    st.tuples(st.just("copy"), st.sampled_from(["HtoD", "DtoH", "DtoD"]), _ns, _stream, st.booleans()),
    st.tuples(st.just("sync"), st.none() | _stream),
    st.tuples(st.just("free")),
    st.tuples(st.just("call"), st.just("cudaMalloc"), st.integers(0, 40 * MS)),
)


@st.composite
def machines(draw):
    """Up to three threads, in up to two processes on up to two GPUs, each repeating random steps."""
    machine = None
    for tid in range(draw(st.integers(1, 3))):
        pid, device = draw(st.integers(1, 2)), draw(st.integers(0, 1))
        program = Program(machine, pid, tid + 1, device, draw(_ns))
        machine, steps = program.machine, draw(st.lists(_STEPS, min_size=1, max_size=8))

        def body(p, _, steps=steps):
            for method, *arguments in steps:
                getattr(p, method)(*arguments)

        loop(body, draw(st.integers(1, 6)), draw(st.sampled_from([None, "step", "part"])), program)
    return machine
