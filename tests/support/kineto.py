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


class Steps:
    """A loop whose operators launch one kernel each, in bfloat16, and which waits at the end of each step."""

    def __init__(self, body, count=8):
        self.events, self.now, self.free_at = [], 1000, 0
        for index in range(count):
            start = self.now
            self.now += 5
            body(self, index)
            waited = max(self.free_at - self.now, 0) + 2
            self.events.append(
                event(
                    "cuda_runtime",
                    "cudaDeviceSynchronize",
                    self.now,
                    waited,
                    correlation=len(self.events) + 1,
                )
            )
            self.now += waited + 5
            self.events.append(event("user_annotation", f"ProfilerStep#{index}", start, self.now - start - 1))

    def operator(self, name, kernel, length, shapes=None, blocks=1000, **kernel_args):
        inputs = {"Input__Dims": shapes, "Input__type": ["c10::BFloat16"] * len(shapes)} if shapes else {}
        start = max(self.free_at + 1, self.now + 8)
        call, work = launch(kernel, self.now + 2, length, len(self.events) + 1, delay=start - self.now - 2)
        work["args"] |= {"grid": [blocks, 1, 1], **kernel_args}
        self.events += [event("cpu_op", name, self.now, 9, **inputs), call, work]
        self.now, self.free_at = self.now + 10, start + length

    def write(self, path, gpu="NVIDIA A100-SXM4-80GB", **fields):
        device = {"id": 0, "name": gpu, "numSms": 108, "computeMajor": 8, "computeMinor": 0}
        return write(path, self.events, deviceProperties=[device], **fields)
