"""The main loop in figures."""

import numpy as np

from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.loops.windows import Selection
from gpuwhy.model.arrays import median
from gpuwhy.model.report import IterationSummary, Outlier, Window
from gpuwhy.model.units import SECOND


def statistics(loop: Iterations, steady: Selection, window: Window, has_gpu: bool) -> IterationSummary:
    """`window` is the whole run."""
    steady_ns, first = loop.steady_ns, int(loop.begin[0])
    return IterationSummary(
        count=len(loop),
        warmup_count=loop.warmup,
        source="passes" if loop.marker.is_of_passes else "pattern" if loop.marker.ranges is None else "range",
        marker=loop.marker.name,
        noun=loop.marker.noun,
        mean_ns=round(float(steady_ns.mean())),
        median_ns=median(steady_ns),
        p99_ns=round(float(np.quantile(steady_ns, 0.99))),
        min_ns=int(steady_ns.min()),
        max_ns=int(steady_ns.max()),
        per_second=len(steady_ns) * SECOND / int(steady_ns.sum()) if steady_ns.any() else None,
        gpu_busy_ns=round(steady.busy_ns / len(steady_ns)) if has_gpu else None,
        kernel_ns=round(steady.time["compute"] / len(steady_ns)) if has_gpu else None,
        host_median_ns=median((loop.host_end - loop.host_start)[loop.warmup :]),
        phases={
            "startup": first - window.start_ns,
            "warmup": loop.steady.start_ns - first,
            "steady": loop.steady.length_ns,
            "teardown": window.end_ns - loop.steady.end_ns,
        },
        outliers=[Outlier(index, int(loop.duration[index])) for index in loop.outliers.tolist()],
    )
