import json

import pytest

import gpuwhy
from gpuwhy.model.units import US
from tests.support import by
from tests.support.optional import package


def profile(devices):
    events = [{"cat": "Session", "ph": "X", "ts": 0, "dur": 9, "name": "session_initialization", "args": {}}]
    for run in range(4):
        for at, (kind, provider) in enumerate(devices.items()):
            args = {"op_name": kind, "provider": f"{provider}ExecutionProvider"}
            times = {"ts": 1000 * run + 100 * at + 20, "dur": 50 if run else 90}
            events.append({"cat": "Node", "ph": "X", **times, "name": f"/{kind}_kernel_time", "args": args})
        events.append({"cat": "Session", "ph": "X", "ts": 1000 * run + 10, "dur": 500, "name": "model_run"})
    return json.dumps(events)


def test_nodes_that_fell_back_to_the_cpu(pasted):
    found = pasted(profile({"Conv": "CUDA", "MemcpyToHost": "CUDA", "NonZero": "CPU"}))
    assert (found["findings"][0]["id"], found["bottleneck"]["name"]) == ("cpu-fallback", "/NonZero")
    assert {(each["count"], each["total_ns"]) for each in found["layers"]} == {(3, 150 * US)}
    assert pasted(profile({"Conv": "CUDA", "Relu": "Tensorrt"}))["findings"] == []


def test_a_real_profile(tmp_path):
    package("onnx"), package("onnxruntime")
    import numpy as np
    import onnx.parser
    import onnxruntime

    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> net (float[64,64] x) => (float[64,64] z) '
        "{ [product] y = MatMul(x, x)  [squash] z = Softmax(y) }"
    )
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    for _ in range(6):
        session.run(None, {"x": np.ones((64, 64), np.float32)})
    with open(path := session.end_profiling()) as file:  # noqa: PTH123
        durations = [each["dur"] for each in json.load(file) if each["name"] == "product_kernel_time"]
    found = gpuwhy.open(path).report().to_dict()
    product = by(found["layers"], "name")["product"]
    assert (product["type"], product["device"], product["count"]) == ("MatMul", "CPU", 5)
    assert product["total_ns"] == pytest.approx(sum(durations[1:]) * US)
    assert "Every node ran on the CPU" in found["verdict"] and gpuwhy.compare(path, path).change == 0
