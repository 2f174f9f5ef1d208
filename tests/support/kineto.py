"""Write PyTorch profiler traces. Times are microseconds."""

import json


def event(category, name, ts, dur, tid=1, pid=10, **args):
    args = {key.replace("__", " "): value for key, value in args.items()}
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": pid,
        "tid": tid,
        "ts": ts,
        "dur": dur,
        "args": args,
    }


def launch(name, ts, dur, correlation, tid=1, device=0, delay=10):
    geometry = {"grid": [64, 1, 1], "block": [128, 1, 1], "registers__per__thread": 32, "shared__memory": 0}
    where = {"device": device, "stream": 7, "correlation": correlation}
    return [
        event("cuda_runtime", "cudaLaunchKernel", ts, 5, tid, correlation=correlation),
        event("kernel", name, ts + delay, dur, 7, device, **where, **geometry),
    ]


def training(steps=5, start=1000):
    """Each step loads data for 3 ms, launches a 1 ms kernel from train.py, and reads the loss."""
    events = []
    for step in range(steps):
        at, correlation = start + 4200 * step, 10 * step + 1
        events += [
            event("user_annotation", f"ProfilerStep#{step}", at, 4190),
            event("python_function", "train.py(2): load", at + 1, 3010),
            event(
                "user_annotation", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", at + 5, 3000
            ),
            event("python_function", "train.py(6): forward", at + 3020, 1150),
            event("cpu_op", "aten::mm", at + 3030, 40),
            *launch("void at::native::gemm<float>(float*)", at + 3040, 1000, correlation),
            event("cpu_op", "aten::item", at + 3080, 990),
            event("cuda_runtime", "cudaStreamSynchronize", at + 3090, 970, correlation=correlation + 1),
        ]
    return events


def write(path, events, **fields):
    path.write_text(json.dumps({"schemaVersion": 1, **fields, "traceEvents": events}, indent=1))
    return path
