"""The demo's closing section: six things people ask about such a run, answered from its reports."""

from gpuwhy.model.report import ComparisonData, ReportData
from gpuwhy.model.units import duration
from gpuwhy.render.document import Document, Heading, Item, Text
from gpuwhy.render.sentences.savings import saving


def answers(whole: ReportData, steady: ReportData, without_sync: ComparisonData) -> Document:
    waits, looped = ({wait.api: wait for wait in report.waits} for report in (whole, steady))
    counts = {row.name: f"{row.name}: {row.explanation}." for row in whole.calls_per_iteration}
    sync, free, create = (
        looped["cudaStreamSynchronize"],
        waits["cudaFree"],
        waits["cudaStreamCreateWithFlags"],
    )
    created = next(row for row in whole.api if row.name == create.api)
    top, move = whole.findings[0], without_sync.moved[0]
    pairs = [
        (
            f"Why does cudaStreamSynchronize take {duration(sync.total_ns / sync.count)} a frame?",
            [
                f"Of its {duration(sync.total_ns)} in the steady state, {sync.explanation}. Only less "
                "GPU work shortens it."
            ],
        ),
        (
            f"Why does cudaStreamCreateWithFlags average {duration(created.mean_ns)}?",
            [
                f"In one of its {created.count} calls, {create.explanation}. The median is "
                f"{duration(created.median_ns)}."
            ],
        ),
        ("Why are there more syncs than frames?", [counts[sync.api]]),
        (
            "Why so many allocations and frees?",
            [counts[name] for name in ("cudaFree", "cudaMalloc", "cudaFreeHost", "cudaMallocHost")],
        ),
        (f"Why does cudaFree average {duration(free.total_ns / free.count)}?", [f"{free.explanation}."]),
        (
            "Where does the wait go if I delete the sync, and what should I do instead?",
            [
                f"{duration(move.moved_ns)} a frame moves from {move.from_api} to {move.to_api}, and a "
                "frame goes from "
                f"{duration(without_sync.before_ns)} to {duration(without_sync.after_ns)}.",
                f"{top.fix} {saving(top, 'frame')} `gpuwhy explain {top.id}` shows the loop.",
            ],
        ),
    ]
    items = [Item(question, "", lines, number) for number, (question, lines) in enumerate(pairs, 1)]
    closing = Text(
        "Next: `gpuwhy report YOUR_CAPTURE`, or `gpuwhy demo --save demo.sqlite` to try other commands.",
        "quiet",
    )
    return [Heading("Six questions about this run"), *items, closing]
