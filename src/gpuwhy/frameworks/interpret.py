"""The one pass that turns names into types. Each distinct name is looked at once."""

from typing import Any

import numpy as np

from gpuwhy.frameworks import (
    compilers,
    cuda,
    deepstream,
    devices,
    kernels,
    operators,
    pytorch,
    ranges,
    sockets,
    system,
    tensorrt,
)
from gpuwhy.model.arrays import Ints, compact, factorize, selector
from gpuwhy.model.canonical import canonical
from gpuwhy.model.meaning import Collective, Direction, Frame, Meaning, RangeName, Role, Stack, WaitReason
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Device, RangeKind, Trace, WorkKind
from gpuwhy.source.frames import is_users, python_frame, user_location


def _names_in(trace: Trace, column: Ints) -> list[str]:
    return [trace.names[name] for name in np.flatnonzero(np.bincount(column)).tolist()]


def _summarised(trace: Trace, table: str) -> list[str]:
    return [row.name for row in trace.totals if row.table == table]


def _with_calls(trace: Trace) -> Trace:
    calls, described = trace.calls, trace.describer(trace.calls.name)
    trace = replace(
        trace,
        calls=replace(
            calls,
            kind=described(cuda.call_kind, np.int8),
            is_runtime=compact(described(cuda.is_runtime_call, np.bool_)),
        ),
    )
    # Of two calls with equal times the runtime's is the outer, and so must come first.
    calls = trace.calls
    after_driver = np.flatnonzero(calls.is_runtime[1:] & ~calls.is_runtime[:-1])
    tied = (calls.start[after_driver] == calls.start[after_driver + 1]) & (
        calls.end[after_driver] == calls.end[after_driver + 1]
    )
    return canonical(trace) if tied.any() else trace


def _with_waits(trace: Trace) -> Trace:
    os_calls, off_cpu = trace.os_calls, trace.off_cpu
    reason = trace.per_name(os_calls.name, system.wait_reason, np.int8)
    stacked = np.flatnonzero((os_calls.stack >= 0) & (reason != WaitReason.NONE))
    by_stack = trace.per_name(os_calls.stack[stacked], system.reason_by_stack, np.int8)
    reason[stacked] = np.where(by_stack == WaitReason.NONE, reason[stacked], by_stack)
    return replace(
        trace,
        os_calls=replace(os_calls, reason=reason),
        off_cpu=replace(off_cpu, reason=trace.per_name(off_cpu.name, system.wait_reason, np.int8)),
    )


def _users_frames(stack: str) -> tuple[Frame, ...]:
    places = (python_frame(part) for part in stack.split(";"))
    return tuple(Frame(at.file, at.line, at.function or "") for at in places if at and is_users(at))


def _stacks(trace: Trace, column: Ints) -> dict[int, str]:
    return {name: trace.names[name] for name in np.flatnonzero(np.bincount(column[column >= 0])).tolist()}


def _with_work(trace: Trace) -> Trace:
    work, known = trace.work, trace.meaning.kernels
    is_transfer = (work.kind == WorkKind.COPY) | (work.kind == WorkKind.MIGRATION)
    described = trace.describer(work.name)
    direction = np.where(is_transfer, described(cuda.direction, np.int8), np.int8(Direction.NONE))

    def of_kernel(field: str) -> Any:
        return compact(described(lambda name: getattr(known[name], field) if name in known else 0, np.int8))

    return replace(
        trace,
        work=replace(
            work, direction=direction, **{each: of_kernel(each) for each in ("role", "precision", "category")}
        ),
    )


def _with_ranges(trace: Trace) -> Trace:
    table, known = trace.ranges, trace.meaning.ranges
    families: dict[str, int] = {}
    libraries: dict[str, int] = {}
    described = trace.describer(table.name)
    family = described(lambda name: families.setdefault(known[name].family, len(families)), np.int32)
    roles = described(lambda name: known[name].roles, np.int32)
    waits_for = compact(described(lambda name: known[name].waits_for, np.int8))

    def of_domain(domain: str) -> int:
        return libraries.setdefault(domain, len(libraries)) if ranges.is_library(domain) else -1

    library, in_domain = np.full(len(table), -1, np.int16), selector(table.domain >= 0)
    library[in_domain] = trace.per_name(table.domain[in_domain], of_domain, np.int16)
    of_engine = (library < 0) & (roles & Role.ENGINE > 0)
    for name, rows in ((pytorch.LIBRARY, table.kind == RangeKind.OPERATOR), (tensorrt.LIBRARY, of_engine)):
        if rows.any():
            library[rows] = libraries.setdefault(name, len(libraries))
    if tensorrt.LIBRARY in libraries:
        roles |= (library == libraries[tensorrt.LIBRARY]) * np.int32(Role.ENGINE)
    in_python = np.flatnonzero((table.kind == RangeKind.PYTHON) & (roles & Role.MODULE == 0))
    roles[in_python[trace.per_name(table.name[in_python], lambda n: not user_location(n))]] |= (
        Role.LIBRARY_CODE
    )
    return replace(
        trace,
        ranges=replace(table, family=family, roles=roles, library=library, waits_for=waits_for),
        meaning=replace(trace.meaning, families=list(families), libraries=list(libraries)),
    )


def _with_operators(trace: Trace) -> Trace:
    table, names = trace.ranges, trace.names
    rows = np.flatnonzero(table.kind == RangeKind.OPERATOR)
    if not len(rows):
        return trace
    pairs, which = factorize(table.name[rows].astype(np.int64) * (len(names) + 1) + table.inputs[rows] + 1)
    calls = [
        operators.describe(names[name], names[inputs - 1] if inputs else None)
        for name, inputs in (divmod(each, len(names) + 1) for each in pairs.tolist())
    ]
    operator = np.full(len(table), -1, np.int32)
    operator[rows] = which
    return replace(
        trace, ranges=replace(table, operator=operator), meaning=replace(trace.meaning, operators=calls)
    )


def _collective(text: str) -> Collective:
    name, _, group = text.partition("\n")
    return Collective(name, group or None)


def _range_names(trace: Trace) -> dict[str, RangeName]:
    layers = [layer.name for layer in trace.engine.layers] if trace.engine else []
    names = {
        *_names_in(trace, trace.ranges.name),
        *_names_in(trace, trace.passes.name),
        *(name for each in (trace.os_calls, trace.samples) for name in _stacks(trace, each.caller).values()),
        *_summarised(trace, "ranges"),
        *layers,
    }
    found = {name: ranges.describe(name) for name in names}
    for name, roles in tensorrt.dla_roles(trace.engine) if trace.engine else ():
        found[name] = replace(found[name], roles=found[name].roles | roles)
    for row in trace.totals:
        if row.table == "ranges" and row.domain == tensorrt.LIBRARY:
            found[row.name] = replace(found[row.name], roles=found[row.name].roles | Role.ENGINE)
    return found


def _stack(trace: Trace) -> Stack:
    used = kernels.stacks(trace.meaning.kernels) | set(trace.meaning.libraries)
    if trace.engine and not trace.engine.is_onnx_runtime:
        used.add(Stack.TENSORRT)
    for stack in (Stack.TENSORRT, Stack.PYTORCH, Stack.CUPY):
        if stack in used:
            return stack
    caller = trace.processes[trace.threads[trace.calls.thread[0]].process].name if len(trace.calls) else ""
    is_python = caller.rpartition("/")[2].startswith("python") or any(
        file.path.endswith(".py") for file in trace.files
    )
    return Stack.PYTHON if is_python else Stack.CUDA


def interpreted(trace: Trace) -> Trace:
    is_kernel = (trace.work.kind == WorkKind.KERNEL) | (trace.work.kind == WorkKind.GRAPH)
    if trace.kernel_counters and is_kernel.any() and not trace.collected_metrics:
        spelt = kernels.respelt(
            {each.name for each in trace.kernel_counters}, {*_names_in(trace, trace.work.name[is_kernel])}
        )
        trace = replace(
            trace, kernel_counters=[replace(each, name=spelt[each.name]) for each in trace.kernel_counters]
        )
    kernel_names = {
        *_names_in(trace, trace.work.name.compress(is_kernel)),
        *_summarised(trace, "kernels"),
        *(each.name for each in trace.kernel_counters),
    }
    call_names = {*_names_in(trace, trace.calls.name), *_summarised(trace, "api")}
    meaning = Meaning(
        calls={name: cuda.call_kind(name) for name in call_names},
        graph_launches=frozenset(filter(cuda.launches_graph, call_names)),
        capture_edges={name: edge for name in call_names if (edge := cuda.capture_edge(name))},
        has_old_launches="cudaConfigureCall" in call_names,
        is_from_nvprof=any("nvprof" in each.format for each in trace.sources),
        compiler_processes=frozenset(
            at for at, each in enumerate(trace.processes) if compilers.is_process(each.name)
        ),
        compiler_stacks={
            name: compiler
            for name, text in _stacks(trace, trace.samples.stack).items()
            if (compiler := compilers.of_stack(text))
        },
        kernels=kernels.describe(kernel_names),
        ranges=_range_names(trace),
        devices=[devices.traits(device) for device in trace.devices],
        board=devices.traits(Device(0, trace.board.model or "" if trace.board else "")),
        engine_types=tensorrt.types_of(trace.engine) if trace.engine else frozenset(),
        tool_threads=frozenset(
            at for at, thread in enumerate(trace.threads) if system.is_tool_thread(thread.name, thread.tid)
        ),
        camera_threads=frozenset(
            at for at, thread in enumerate(trace.threads) if system.is_camera_thread(thread.name)
        ),
        frames={
            name: _users_frames(text)
            for column in (trace.lines.name, trace.requests.name)
            for name, text in _stacks(trace, column).items()
        },
        elements=deepstream.elements_among(trace.names, trace.flow.elements) if trace.flow else {},
        folded_functions=frozenset(
            ranges.describe(each.name).function.rpartition(".")[2]
            for each in (trace.recording.folded if trace.recording else ())
        ),
        functions={
            name: tuple(text.split(";")) for name, text in _stacks(trace, trace.samples.stack).items()
        },
        collectives={name: _collective(text) for name, text in _stacks(trace, trace.work.collective).items()},
        server_threads=frozenset(
            at for at, thread in enumerate(trace.threads) if sockets.is_server_thread(thread.name)
        ),
        socket_calls=sockets.calls_among(trace.names),
        backward_threads=frozenset(
            at for at, thread in enumerate(trace.threads) if pytorch.is_backward_thread(thread.name)
        ),
    )
    trace = _with_ranges(_with_work(_with_waits(_with_calls(replace(trace, meaning=meaning)))))
    trace = _with_operators(trace)
    return replace(trace, meaning=replace(trace.meaning, stack=_stack(trace)))
