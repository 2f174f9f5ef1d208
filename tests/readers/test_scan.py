import sqlite3
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuwhy.model.errors import MalformedError
from gpuwhy.model.trace import pack_dims
from gpuwhy.readers.plumbing import scan
from gpuwhy.readers.plumbing.cupti import GEOMETRY
from gpuwhy.readers.plumbing.database import open_database


def written(path, columns, rows):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"CREATE TABLE t ({', '.join(columns)})")
        database.executemany(
            f"INSERT INTO t (rowid, {', '.join(columns)}) VALUES (?{', ?' * len(columns)})", rows
        )
    return path


ROW = st.tuples(
    st.sampled_from([None, 0, 7, -(2**63), 2**63 - 1]),
    st.sampled_from([None, 3]),
    st.sampled_from([None, b"", b"x'"]),
)


@given(st.lists(st.tuples(ROW, st.integers(1, 12), st.sampled_from([0, 0, 0, 1, 9])), min_size=1, max_size=5))
def test_pieces_hold_every_row_whichever_columns_seem_fixed(tmp_path_factory, stretches):
    rows = []
    for values, count, missing_ids in stretches:
        first = (rows[-1][0] + 1 if rows else -3) + missing_ids
        rows += [(first + at, *values) for at in range(count)]
    path = written(tmp_path_factory.mktemp("scan") / "t.sqlite", ["a", "b", "text"], rows)
    with pytest.MonkeyPatch.context() as patch, open_database(path) as database:
        patch.setattr(scan, "PIECE_ROWS", 4)
        patch.setattr(scan, "SAMPLE_ROWS", 2)
        found = [
            (a, b, absent, texts[text] if text >= 0 else b"")
            for piece, texts in database.scan("t", "1", "text", a=-1, b=-2, absent=5)
            for a, b, absent, text in zip(*(each.tolist() for each in piece.values()), strict=True)
        ]
    assert found == [
        (-1 if a is None else a, -2 if b is None else b, 5, text or b"") for _, a, b, text in rows
    ]


@pytest.mark.parametrize("odd", [7.0, 7.9, "7", b"7", b"7\xff"])
@pytest.mark.parametrize("at", [0, 5, 11])
def test_a_value_of_another_type_is_read_as_sqlite_casts_it(tmp_path, monkeypatch, odd, at):
    path = written(tmp_path / "t.sqlite", ["a", "b"], [(n, *[odd if n == at else 7] * 2) for n in range(12)])
    monkeypatch.setattr(scan, "PIECE_ROWS", 4)
    monkeypatch.setattr(scan, "SAMPLE_ROWS", 2)
    with open_database(path) as database:
        assert [value for piece in database.scan("t", a=-1) for value in piece["a"].tolist()] == [7] * 12
        assert database.scan("t", a=-1, b=-1).result()["b"].tolist() == [7] * 12


@pytest.mark.parametrize(
    "read",
    [lambda d: d.rows("t", "a"), lambda d: d.scan("t", a=0).result(), lambda d: list(d.scan("t", a=0))],
)
def test_a_table_whose_pages_repeat_is_refused(tmp_path, read):
    page_bytes, interior = 512, 5
    with closing(sqlite3.connect(path := tmp_path / "t.sqlite")) as database, database:
        database.execute(f"PRAGMA page_size = {page_bytes}")
        database.execute("CREATE TABLE t (a)")
        database.executemany("INSERT INTO t VALUES (?)", [(0,)] * 20_000)
    raw = bytearray(path.read_bytes())
    # Below the root, which is the second page, one page's last child becomes the next such page, and so on.
    pages = [at for at in range(2 * page_bytes, len(raw), page_bytes) if raw[at] == interior]
    for page, following in pairwise(pages):
        raw[page + 8 : page + 12] = (following // page_bytes + 1).to_bytes(4)
    path.write_bytes(raw)
    with pytest.raises(MalformedError, match="more rows than"), open_database(path) as database:
        read(database)


def test_sqlite_packs_launch_sizes_as_the_trace_does(tmp_path):
    sizes = [(1, 1, 1), (2**31 - 1, 65535, 65535), (1024, 3, 64)]
    path = written(
        tmp_path / "t.sqlite", ["gridX", "gridY", "gridZ"], [(at, *e) for at, e in enumerate(sizes)]
    )
    with open_database(path) as database:
        found = database.scan("t", **GEOMETRY).result()
    assert found["grid"].tolist() == pack_dims(*np.array(sizes).T).tolist()
    assert found["block"].tolist() == [0] * 3 and found["sharedBytes"].tolist() == [-1] * 3
