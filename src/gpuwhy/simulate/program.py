"""Play a CUDA program against a simple GPU: streams run in order, and calls block as CUDA's do."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msgspec import Struct, field

from gpuwhy.model.units import US

LEGACY_STREAM = 7
CALL_NS = 4 * US
LATENCY_NS = 3 * US  # from a launch's return to the kernel's start, and from its end to a waiter's return
GAP_NS = 1 * US
PINNED_BYTES_PER_NS = 12
PAGEABLE_BYTES_PER_NS = 5

_COPY_KINDS = {"HtoD": 1, "DtoH": 2, "DtoD": 8, "PtoP": 10, "unified HtoD": 11, "unified DtoH": 12}
_PAGEABLE, _PINNED, _DEVICE = 0, 1, 2
_NO_STREAM = 0xFFFFFFFF


class Machine(Struct):
    """The rows recorded so far, by Nsight Systems table, and when each stream next falls idle."""

    gpu_name: str = "Simulated GPU"
    sm_count: int = 8
    integrated: bool = False
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))
    free_at: dict[tuple[int, int, int], int] = field(default_factory=lambda: defaultdict(int))
    correlations: dict[int, int] = field(default_factory=lambda: defaultdict(int))
    domains: dict[str, int] = {}


class Program:
    """One CPU thread. Each method is a CUDA call or a piece of host code, and moves the clock on."""

    def __init__(
        self, machine: Machine | None = None, pid: int = 100, tid: int = 100, device: int = 0, now: int = 0
    ):
        self.machine, self.pid, self.device, self.now = machine or Machine(), pid, device, now
        self.global_tid = pid << 24 | tid
        self._events: dict[int, int] = {}

    def add(self, table: str, **row: Any) -> None:
        self.machine.tables[table].append(row)

    def cpu(self, ns: int) -> None:
        self.now += ns

    def call(self, name: str, ns: int = CALL_NS, until: int = 0) -> None:
        """Any call. With `until`, it waits for work that ends then."""
        end = max(self.now + ns, until + LATENCY_NS if until > self.now else 0)
        self.machine.correlations[self.pid] += 1
        row = {"start": self.now, "end": end, "globalTid": self.global_tid, "nameId": name}
        self.add("CUPTI_ACTIVITY_KIND_RUNTIME", **row, correlationId=self.machine.correlations[self.pid])
        self.now = end

    def os_call(self, name: str, ns: int, backtrace: tuple[str, ...] = ()) -> None:
        frames = self.machine.tables["OSRT_CALLCHAINS"]
        row = {"start": self.now, "end": self.now + ns, "globalTid": self.global_tid, "nameId": name}
        self.add("OSRT_API", **row, callchainId=len(frames) if backtrace else None)
        frames += [{"id": len(frames), "symbol": each, "stackDepth": at} for at, each in enumerate(backtrace)]
        self.now += ns

    def _on_stream(self, table: str, stream: int, **row: Any) -> None:
        """A row that belongs to the next call."""
        where = {
            "deviceId": self.device,
            "contextId": self.device + 1,
            "streamId": stream,
            "globalPid": self.pid << 24,
        }
        self.add(
            f"CUPTI_ACTIVITY_KIND_{table}",
            **where | {"correlationId": self.machine.correlations[self.pid] + 1} | row,
        )

    def _run(self, table: str, stream: int, ns: int, call_ns: int = CALL_NS, **row: Any) -> int:
        key = (self.pid, self.device, stream)
        start = max(self.now + call_ns + LATENCY_NS, self.machine.free_at[key] + GAP_NS)
        self.machine.free_at[key] = start + ns
        self._on_stream(table, stream, start=start, end=start + ns, **row)
        return start + ns

    def _idle_at(self, stream: int | None = None) -> int:
        mine = self.machine.free_at.items()
        return max(
            (at for key, at in mine if key[:2] == (self.pid, self.device) and stream in (None, key[2])),
            default=0,
        )

    def _kernel(
        self, name: str, ns: int, stream: int, call_ns: int, blocks: int = 4096, threads: int = 256
    ) -> None:
        geometry = {"gridX": blocks, "gridY": 1, "gridZ": 1, "blockX": threads, "blockY": 1, "blockZ": 1}
        limits = {"registersPerThread": 32, "staticSharedMemory": 0, "dynamicSharedMemory": 0}
        self._run("KERNEL", stream, ns, call_ns, demangledName=name, shortName=name, **geometry, **limits)

    def launch(
        self, name: str, ns: int, stream: int = LEGACY_STREAM, call_ns: int = CALL_NS, **geometry: int
    ) -> None:
        self._kernel(name, ns, stream, call_ns, **geometry)
        self.call("cudaLaunchKernel_v7000", call_ns)

    def graph(self, kernels: list[tuple[str, int]], stream: int = LEGACY_STREAM) -> None:
        for name, ns in kernels:
            self._kernel(name, ns, stream, CALL_NS)
        self.call("cudaGraphLaunch_v10000")

    def copy(
        self, kind: str, size: int, stream: int = LEGACY_STREAM, pinned: bool = True, wait: bool = False
    ) -> None:
        """cudaMemcpyAsync, or with `wait` cudaMemcpy."""
        host = _PINNED if pinned else _PAGEABLE
        sides = {
            "srcKind": host if kind[0] == "H" else _DEVICE,
            "dstKind": host if kind[-1] == "H" else _DEVICE,
        }
        ns = US + size // (PINNED_BYTES_PER_NS if pinned else PAGEABLE_BYTES_PER_NS)
        end = self._run("MEMCPY", stream, ns, bytes=size, copyKind=_COPY_KINDS[kind], **sides)
        blocks = "H" in kind and (wait or not pinned)
        self.call("cudaMemcpy_v3020" if wait else "cudaMemcpyAsync_v3020", until=end if blocks else 0)

    def fault(self, kind: str, size: int, ns: int) -> None:
        """The thread touches managed memory, and stalls while the driver migrates it."""
        row = {
            "bytes": size,
            "copyKind": _COPY_KINDS[f"unified {kind}"],
            "migrationCause": 2,
            "correlationId": 0,
        }
        self._on_stream(
            "MEMCPY", 0, start=self.now + ns // 2, end=self.now + ns // 2 + size // PINNED_BYTES_PER_NS, **row
        )
        self.cpu(ns)

    def _wait(self, name: str, stream: int, until: int, ns: int = CALL_NS, event: int = _NO_STREAM) -> None:
        self._on_stream("SYNCHRONIZATION", stream, start=self.now, end=max(self.now, until), eventId=event)
        self.call(name, ns, until)

    def sync(self, stream: int | None = None, ns: int = CALL_NS) -> None:
        """cudaStreamSynchronize, or without a stream cudaDeviceSynchronize."""
        name = "cudaDeviceSynchronize_v3020" if stream is None else "cudaStreamSynchronize_v3020"
        self._wait(name, _NO_STREAM if stream is None else stream, self._idle_at(stream), ns)

    def record(self, event: int, stream: int = LEGACY_STREAM) -> None:
        self._events[event] = self._idle_at(stream)
        self._on_stream("CUDA_EVENT", stream, eventId=event)
        self.call("cudaEventRecord_v3020")

    def sync_event(self, event: int) -> None:
        self._wait("cudaEventSynchronize_v3020", _NO_STREAM, self._events[event], event=event)

    def wait_event(self, event: int, stream: int) -> None:
        key = (self.pid, self.device, stream)
        self.machine.free_at[key] = max(self.machine.free_at[key], self._events[event])
        self._wait("cudaStreamWaitEvent_v3020", stream, 0, event=event)

    def free(self, name: str = "cudaFree", ns: int = CALL_NS) -> None:
        """cudaFree or cudaFreeHost: it waits for the whole device, and then does its own work."""
        self.call(name, max(self._idle_at() - self.now, 0) + ns)

    @contextmanager
    def range(self, text: str, domain: str | None = None) -> Iterator[None]:
        domains, start = self.machine.domains, self.now
        row = {"start": start, "globalTid": self.global_tid}
        if domain and domain not in domains:
            domains[domain] = len(domains) + 1
            self.add("NVTX_EVENTS", **row, eventType=75, text=domain, domainId=domains[domain])
        self.cpu(200)
        yield
        self.cpu(200)
        self.add(
            "NVTX_EVENTS", **row, end=self.now, eventType=59, text=text, domainId=domains.get(domain or "", 0)
        )
