"""The report on a whole job: that of its most telling rank, with the other ranks beside it."""

from dataclasses import replace
from statistics import median

from gpuwhy.analysis.job.alignment import Job, summed
from gpuwhy.findings.catalogue import rule_named
from gpuwhy.model.ranks import Failure
from gpuwhy.model.report import Finding, ReportData
from gpuwhy.model.trace import Notice, Source
from gpuwhy.model.units import counted, duration, listed, percent, share

NAMED = 5


def _straggler(job: Job, own: ReportData) -> Finding | None:
    if (late := job.straggler) is None:
        return None
    number, _, summary = job.entries[late.position]
    count, rule = summary.iterations or 1, rule_named("straggler")
    each = f" in each {own.iterations.noun}" if summary.iterations else ""
    stack = "PyTorch" if any(row.kind == "operator" for row in own.ranges) else "CUDA C++"
    return Finding(
        id=rule.id,
        title=f"The other ranks wait for rank {number}",
        cost_ns=late.waited_ns,
        saving_ns=late.saving_ns,
        saving_low_ns=late.saving_ns // 2,
        saving_high_ns=late.saving_ns,
        saving_per_iteration_ns=late.saving_ns // count if summary.iterations else None,
        saving_share=min(share(late.saving_ns, summary.window.length_ns), 1.0),
        recurring=bool(summary.iterations),
        minor=False,
        evidence=[
            f"It arrives last at {late.last_in:,} of {counted(late.collectives, 'collective')}, "
            f"and the others wait {duration(late.waited_ns / count)}{each}.",
            f"It spends {job.doing(late.position)}.",
        ],
        assumption=f"At best, rank {number} arrives with the last of the others, and no computing hid the wait.",
        fix=rule.fixes[stack],
        example=None,
        locations=[],
        events=[],
        merged=[],
    )


def _verdict(job: Job) -> str:
    ranks = counted(len(job.entries), "rank")
    exposed = median(
        share(each.time.get("communication", 0), each.window.length_ns) for each in job.summaries
    )
    talk = f"Communication that no computing hides takes {percent(exposed)} of the median rank's time."
    if job.straggler:
        return (
            f"Of {ranks}, rank {job.entries[job.focus][0]} holds the others up: it spends "
            f"{job.doing(job.focus)}. {talk}"
        )
    if job.members:
        return f"Of {ranks}, no single one holds the others up. {talk}"
    if any(each.collectives for each in job.summaries):
        unknown = "so whether one holds the others up is unknown"
        return f"The collectives of these {ranks} cannot be matched, {unknown}. {talk}"
    return f"These {ranks} have no collectives on record, so whether one holds the others up is unknown."


def _notices(job: Job, failures: list[Failure], passed_over: list[str]) -> list[Notice]:
    number, path, _ = job.entries[job.focus]
    text = f"Totals are over all ranks. All else is of rank {number} ({path})."
    found = [Notice("rank-failed", f"Left out: {each.error}") for each in failures[:NAMED]]
    found += [Notice("rank-failed", f"{len(failures) - NAMED:,} more files were left out.")] * (
        len(failures) > NAMED
    )
    if 0 < len(job.members) < len(job.entries):
        odd = [str(job.entries[at][0]) for at in sorted(set(range(len(job.entries))) - set(job.members))]
        found.append(
            Notice(
                "unaligned",
                f"Not aligned, since their collectives differ from the rest: ranks {listed(odd[:20])}.",
            )
        )
    if passed_over:
        found.append(
            Notice(
                "passed-over",
                f"Passed over {counted(len(passed_over), 'file')} without a timeline, such as {passed_over[0]}.",
            )
        )
    return [*found, Notice("one-rank", text)]


def job_report(job: Job, own: ReportData, failures: list[Failure], passed_over: list[str]) -> ReportData:
    """`own` is the report on the job's focus."""
    straggler, summaries = _straggler(job, own), job.summaries
    return replace(
        own,
        sources=[Source(path, own.sources[0].format) for _, path, _ in job.entries],
        simulated=any(each.simulated for each in summaries),
        verdict=_verdict(job),
        findings=[straggler, *(each for each in own.findings if each.id != straggler.id)]
        if straggler
        else own.findings,
        notices=_notices(job, failures, passed_over) + own.notices,
        api=summed(each.api for each in summaries),
        kernels=summed(each.kernels for each in summaries),
        transfers=summed(each.transfers for each in summaries),
        ranges=summed(each.ranges for each in summaries),
        ranks=job.rows(),
        shown_rank=job.entries[job.focus][0],
        failed_ranks=failures,
    )
