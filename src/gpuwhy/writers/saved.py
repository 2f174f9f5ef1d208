"""Write a .gpuwhy file: a zip of a JSON manifest and one Parquet file for each table."""

import io
import zipfile
from dataclasses import fields
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from gpuwhy.model.trace import SAVED_MANIFEST, SAVED_VERSION, TABLES, Trace
from gpuwhy.model.version import VERSION


def write(trace: Trace, path: Path) -> None:
    lists = {each.name: getattr(trace, each.name) for each in fields(trace) if each.name not in TABLES}
    manifest = {"format_version": SAVED_VERSION, "written_by": f"gpuwhy {VERSION}", "trace": lists}
    with zipfile.ZipFile(path, "w") as archive:
        # The manifest comes first, so that its name identifies the file from the first bytes.
        archive.writestr(zipfile.ZipInfo(SAVED_MANIFEST), msgspec.json.encode(manifest), zipfile.ZIP_DEFLATED)
        for name in TABLES:
            columns = {
                key: np.ascontiguousarray(values) for key, values in getattr(trace, name).columns().items()
            }
            pl.DataFrame(columns).write_parquet(buffer := io.BytesIO(), compression_level=1, statistics=False)
            archive.writestr(zipfile.ZipInfo(f"{name}.parquet"), buffer.getbuffer())
