"""Choose an export by the output's suffix."""

import io
from collections.abc import Callable
from pathlib import Path

from gpuwhy.analysis.run import Run
from gpuwhy.api.results import Report
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.render.formats import spreadsheet
from gpuwhy.writers import event_table, perfetto


def writer(path: Path, table: str | None) -> Callable[[Run, Callable[[], Report], Path], None]:
    name = path.name.lower()
    if not name.endswith((".parquet", ".csv", *(() if table else (".json", ".json.gz")))):
        choices = ".parquet or .csv" if table else ".json or .json.gz for Perfetto, .parquet or .csv"
        raise GpuwhyError(f"The format cannot be told from the name {path}. End it in {choices}.")

    def write(run: Run, report: Callable[[], Report], partial: Path) -> None:
        if name.endswith((".json", ".gz")):
            perfetto.write(run.timeline(), run.trace.simulated, partial, compress=name.endswith(".gz"))
            return
        frame = report().table(table) if table else event_table.frame(run.timeline())
        frame = frame.with_columns(simulated=True) if run.trace.simulated and frame.height else frame
        if name.endswith(".csv"):
            spreadsheet.inert(frame).write_csv(partial)
        else:
            # Through memory, since Polars does not pass on why a write failed.
            frame.write_parquet(buffer := io.BytesIO())
            partial.write_bytes(buffer.getbuffer())

    return write
