from gpuwhy.analysis.layer_names import precision_of
from gpuwhy.analysis.replay.change import Change, Fix, shorten
from gpuwhy.analysis.summary import totals
from gpuwhy.findings.rule import Diagnosis, Estimate, Rule
from gpuwhy.findings.scene import Scene
from gpuwhy.model.trace import Device
from gpuwhy.model.units import percent, share

MIN_SHARE = 0.4
REMAINS = 0.6
_ASSUMPTION = "In FP16 they take 60% of the time, and the results stay accurate enough."


def _has_fast_half(device: Device) -> bool | None:
    if device.compute_major is None:
        return None
    return device.compute_major >= 7 or (device.compute_major, device.compute_minor) in (
        (5, 3),
        (6, 0),
        (6, 2),
    )


def _is_full(kernel: str) -> bool:
    return precision_of(kernel) in ("FP32", "TF32")


def _device_line(scene: Scene) -> str | None:
    """None where half precision would be no faster."""
    device = scene.run.trace.devices[scene.run.device or 0] if scene.run.trace.devices else Device(0)
    lines = {
        True: f"{device.name or 'This GPU'} is faster in FP16.",
        None: "Every Jetson, and any GPU from Volta on, is faster in FP16.",
        False: None,
    }
    return lines[_has_fast_half(device)]


def check(scene: Scene) -> Diagnosis | None:
    work, line = scene.work, _device_line(scene)
    rows = scene.kernels[scene.run.trace.per_name(work.name[scene.kernels], _is_full)]
    cost_ns = int(work.duration[rows].sum())
    part = share(cost_ns, int(work.duration[scene.kernels].sum()))
    if line is None or part < MIN_SHARE or scene.stack not in ("TensorRT", "PyTorch"):
        return None
    return Diagnosis(
        title=f"Matrix products and convolutions in 32 bits take {percent(part)} of the kernel time",
        cost_ns=cost_ns,
        evidence=[line],
        fix=Fix(shorten(rows, REMAINS), _ASSUMPTION, Change(), shorten(rows, 0.35)),
        work=rows,
    )


def without_timeline(scene: Scene) -> Diagnosis | None:
    line, engine = _device_line(scene), scene.run.trace.engine
    rows = [(each.total, _is_full(each.name)) for each in totals.table(scene.run.trace, "kernels")]
    count = totals.iteration_count(scene.run)[0]
    if engine and scene.networks.networks:
        network, built_full = scene.networks.networks[0], engine.precision == "FP32"
        rows = [
            (e.total_ns, e.precision == "FP32" or built_full) for e in scene.networks.layers if e.total_ns
        ]
        count = scene.networks.layers[0].count if rows else 1
        rows = rows or [
            (network.gpu_ns or 0, built_full or {e.precision for e in scene.networks.layers} == {"FP32"})
        ]
    whole_ns, cost_ns = sum(ns for ns, _ in rows), sum(ns for ns, is_full in rows if is_full)
    if line is None or (part := share(cost_ns, whole_ns)) < MIN_SHARE:
        return None
    return Diagnosis(
        title=f"Work in 32 bits takes {percent(part)} of the GPU time",
        cost_ns=cost_ns,
        evidence=[line],
        fix=None,
        estimate=Estimate(part * (1 - REMAINS), whole_ns, count, _ASSUMPTION),
    )


RULE = Rule(
    id="full-precision",
    summary="A network computes in 32 bits on a GPU that has faster types.",
    why="FP16 halves the bytes that each layer moves, and tensor cores multiply it several times as fast.",
    signs="FP32 or TF32 takes 40% of the kernel time, by the layers' own description, the engine's build options "
    "or the kernels' names. GPUs without fast FP16, such as the GTX 10 series, are left out.",
    estimate="That work takes 60% of its time; from all of it to 35%. Only a trial shows the "
    "real gain, and the accuracy.",
    fixes={
        "CUDA C++": "Use FP16 or BF16 for these products, and check the accuracy.",
        "TensorRT": "Build the engine with `--fp16`, or `--int8` with calibration, and check the accuracy.",
        "PyTorch": "Run the model under torch.autocast, and check the accuracy.",
    },
    check=check,
    without_timeline=without_timeline,
)
