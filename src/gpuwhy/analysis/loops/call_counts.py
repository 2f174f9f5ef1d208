"""Account for how often each call was made: in every iteration, outside them, or by a library."""

import polars as pl

from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model.arrays import pick
from gpuwhy.model.meaning import DOES_WORK
from gpuwhy.model.report import CallCount
from gpuwhy.model.told import CallSpread


def call_counts(nesting: Nesting, loop: Iterations) -> list[tuple[CallCount, CallSpread]]:
    """The most frequent first. Explanations are left to `render`."""
    trace = nesting.trace
    calls = pl.DataFrame(
        {
            "name": trace.calls.name,
            "iteration": loop.of_call,
            "elsewhere": ~loop.threads[trace.calls.thread],
            "library": pick(trace.ranges.library, nesting.library_around_call),
        }
    )
    each, n = calls.filter(pl.col("iteration") >= 0).group_by("name", "iteration").len("n"), pl.col("n")
    usual = n.mode().min()
    inside = each.group_by("name").agg(
        in_iterations=n.sum(),
        present=pl.len(),
        least=n.min(),
        most=n.max(),
        usual=usual,
        alike=(n == usual).sum(),
    )
    by_library = calls.group_by("name", "library").agg(n=pl.len(), elsewhere=pl.col("elsewhere").sum())
    library = pl.col("library")
    totals = by_library.group_by("name").agg(
        count=n.sum(),
        elsewhere=pl.col("elsewhere").sum(),
        in_library=n.filter(library >= 0).sum(),
        libraries=library.filter(library >= 0),
    )
    found = []
    for row in totals.join(inside, on="name", how="left").fill_null(0).to_dicts():
        row["per_iteration"] = row["usual"] if 2 * row["present"] > len(loop) else 0
        row["outside"] = row["count"] - row["in_iterations"] - row["elsewhere"]
        libraries = sorted(trace.meaning.libraries[each] for each in row["libraries"])
        counts = {
            key: row[key]
            for key in ("count", "per_iteration", "in_iterations", "outside", "elsewhere", "in_library")
        }
        name = trace.names[row["name"]]
        count = CallCount(
            name,
            **counts,
            libraries=libraries,
            explanation="",
            at_most_per_iteration=None,
            does_work=trace.meaning.calls[name] in DOES_WORK,
        )
        found.append((count, CallSpread(len(loop), row["present"], row["least"], row["most"], row["alike"])))
    return sorted(found, key=lambda pair: (-pair[0].count, pair[0].name))
