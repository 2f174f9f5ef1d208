"""A job: the ranks of a folder or of several files, or the GPUs of one capture. All take this one path."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.job.alignment import Job, numbered
from gpuwhy.analysis.job.rank_summary import RankSummary
from gpuwhy.analysis.job.sums import summed
from gpuwhy.analysis.loops.discovery import LoopChoice
from gpuwhy.analysis.run import Run
from gpuwhy.analysis.summary import tables
from gpuwhy.model.cut import of_processes
from gpuwhy.model.explanations import Member
from gpuwhy.model.ranks import Failure
from gpuwhy.model.records import replace
from gpuwhy.model.report import KernelSummary, RangeSummary, ReportData, Summary, Transfer
from gpuwhy.model.trace import Source
from gpuwhy.render.sentences.groups import of_derived
from gpuwhy.render.sentences.notices import of_job


class RankTotals(msgspec.Struct):
    api: list[Summary]
    kernels: list[KernelSummary]
    transfers: list[Transfer]
    ranges: list[RangeSummary]


def totals_of(run: Run) -> RankTotals:
    trace, whole = run.trace, run.windows.everything
    ranges = [row for row in tables.ranges(trace, run.range_times, whole) if row.kind != "library"]
    return RankTotals(
        tables.api(trace, whole), tables.kernels(trace, whole), tables.transfers(trace, whole), ranges
    )


def of_files(summaries: dict[str, RankSummary], failed: Sequence[str] = ()) -> Job:
    entries = numbered(summaries, failed)
    return Job(entries, Member.RANK, sorted(summaries.keys() - {path for _, path, _ in entries}))


def of_capture(activity: Activity, choice: LoopChoice) -> Job | None:
    """If several GPUs ran collectives. Each merged file is then a rank, or in a single file each GPU is."""
    trace, owners = activity.trace, defaultdict(set)
    for stream in np.flatnonzero(np.bincount(trace.work.stream[activity.is_communication])).tolist():
        owners[trace.devices[trace.streams[stream].device].id].add(trace.streams[stream].process)
    if len(owners) < 2:
        return None

    def summary(processes: set[int], gpu: int | None) -> RankSummary:
        found = Run(Activity(of_processes(trace, processes)), gpu, choice).rank_summary()
        return msgspec.structs.replace(found, rank=trace.processes[min(processes)].rank)

    by_file = defaultdict(set)
    for position, process in enumerate(trace.processes):
        by_file[process.file].add(position)
    if len(by_file) > 1:
        return of_files({path: summary(processes, None) for path, processes in by_file.items()})
    path, summaries = (
        trace.sources[0].path,
        {gpu: summary(processes, gpu) for gpu, processes in owners.items()},
    )
    by_rank = {each.rank: each for each in summaries.values() if each.rank is not None}
    members, kind = (by_rank, Member.RANK) if len(by_rank) == len(summaries) else (summaries, Member.GPU)
    return Job([(number, path, members[number]) for number in sorted(members)], kind)


def with_ranks(
    own: ReportData, job: Job, failures: Sequence[Failure] = (), passed_over: Sequence[str] = ()
) -> ReportData:
    """`own` is the report on the job's focus."""
    number, path, _ = job.entries[job.focus]
    groups = job.derived_groups
    notices = [
        *([] if groups is None else [of_derived(groups, len(job.entries))]),
        *of_job((number, path), job.unaligned, list(failures), list(passed_over), job.unused),
        *own.notices,
    ]
    return replace(own, notices=notices, ranks=job.rows(), shown_rank=number, failed_ranks=list(failures))


def with_totals(own: ReportData, job: Job, totals: list[RankTotals]) -> ReportData:
    """For a report that was made from one rank's file alone."""
    return replace(
        own,
        sources=[Source(path, own.sources[0].format) for _, path, _ in job.entries],
        simulated=any(each.simulated for each in job.summaries),
        api=summed(each.api for each in totals),
        kernels=summed(each.kernels for each in totals),
        transfers=summed(each.transfers for each in totals),
        ranges=summed(each.ranges for each in totals),
    )
