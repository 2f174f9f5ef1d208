"""A job's PyTorch traces, one for each rank. Times are microseconds."""

from tests.support.kineto import event, launch, write

STEPS, COMPUTE, EXTRA, REDUCE = 6, 2000, 3000, 500


def skew(rank):
    return rank * 7919 % 5000


def job(folder, count, late=None, cause="loading", suffix=".json"):
    """Each step computes, then reduces. The rank `late` first spends longer on `cause`."""
    folder.mkdir(exist_ok=True)
    extra = 0 if late is None else EXTRA
    period = COMPUTE + extra + REDUCE + 200
    for rank in range(count):
        events, own = [], extra * (rank == late)
        for step in range(STEPS):
            at, number = 10_000 + skew(rank) + step * period, 10 * step + 1
            loading = own * (cause == "loading")
            events += [
                event("user_annotation", f"ProfilerStep#{step}", at, period - 5),
                event("user_annotation", "augment", at + 1, 40 + loading),
                *launch("gemm", at + 50 + loading, COMPUTE + own - loading, number),
                *launch(
                    "ncclKernel_AllReduce",
                    at + 60 + loading,
                    extra - own + REDUCE,
                    number + 1,
                    delay=COMPUTE + own - loading,
                ),
                event(
                    "cuda_runtime",
                    "cudaDeviceSynchronize",
                    at + 70 + loading,
                    period - 200 - loading,
                    correlation=number + 2,
                ),
            ]
        write(folder / f"trace{count - rank}{suffix}", events, distributedInfo={"rank": rank})
    return folder
