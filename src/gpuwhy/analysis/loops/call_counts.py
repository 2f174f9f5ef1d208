"""Account for how often each call was made: in every iteration, outside them, or by a library."""

import polars as pl

from gpuwhy.analysis.run import Run
from gpuwhy.analysis.summary.totals import call_bounds
from gpuwhy.analysis.threads.nesting import without_place
from gpuwhy.model.arrays import pick
from gpuwhy.model.report import CallCount
from gpuwhy.model.units import counted, listed, number


def iteration_noun(run: Run) -> str:
    """The program's own word for an iteration."""
    marker = run.iterations.marker if run.iterations else None
    name = without_place(marker.name).lower() if marker and marker.ranges is not None else ""
    words = (
        ("frame", "frame"),
        ("step", "step"),
        ("batch", "step"),
        ("enqueue", "inference"),
        ("infer", "inference"),
    )
    return next((noun for hint, noun in words if hint in name), "iteration")


def _in_words(row: dict[str, int], iterations: int, noun: str, libraries: list[str]) -> str:
    inside, usual = row["in_iterations"], row["per_iteration"]
    passes = counted(iterations, noun)
    if not inside:
        parts = [f"none in the {passes if iterations > 1 else noun}"]
    elif iterations == 1:
        parts = [f"{inside:,} in the one {noun}"]
    elif usual and row["least"] == usual and row["present"] == iterations:
        parts = [f"{usual:,} in each of {passes}"]
        if extra := inside - usual * iterations:
            parts.append(f"{extra:,} more in {number(iterations - row['alike'])} of them")
    elif row["present"] < iterations:
        parts = [f"{inside:,} in {row['present']:,} of the {passes}"]
    else:
        parts = [f"{inside:,} in {passes} ({row['least']:,} to {row['most']:,} in each)"]
    if inside and row["outside"]:
        parts.append(f"{row['outside']:,} outside {'it' if iterations == 1 else 'them'}")
    if inside and row["elsewhere"]:
        parts.append(f"{row['elsewhere']:,} for other GPUs or processes")
    text = f"{row['count']:,}{' = ' if inside else ', '}{' + '.join(parts)}"
    if by_library := row["in_library"]:
        text += (
            f"; {'all' if by_library == row['count'] else f'{by_library:,}'} made inside {listed(libraries)}"
        )
    return text


def call_counts(run: Run) -> list[CallCount]:
    loop = run.iterations
    if not len(run.calls):
        return call_bounds(run)
    if loop is None:
        return []
    library_names, of_range = run.nesting.libraries
    calls = pl.DataFrame(
        {
            "name": run.calls.name,
            "iteration": loop.of_call,
            "elsewhere": ~loop.threads[run.calls.thread],
            "library": pick(of_range, run.nesting.library_around_call),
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
        libraries = sorted(library_names[each] for each in row["libraries"])
        counts = {
            key: row[key]
            for key in ("count", "per_iteration", "in_iterations", "outside", "elsewhere", "in_library")
        }
        words = _in_words(row, len(loop), iteration_noun(run), libraries)
        found.append(CallCount(run.names[row["name"]], libraries=libraries, explanation=words, **counts))
    return sorted(found, key=lambda row: (-row.count, row.name))
