import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gpuwhy.store.blocks import BlockFile

ROWS = 7
COLUMN = st.sampled_from([np.int8, np.int16, np.int32, np.int64, np.bool_, np.float64]).flatmap(
    lambda dtype: arrays(dtype, ROWS)
)


@given(st.lists(COLUMN, max_size=4))
def test_a_block_gives_back_any_values(values):
    columns = {"start": np.arange(ROWS) - 3} | {f"c{at}": each for at, each in enumerate(values)}
    file = BlockFile(max_events=1000)
    file.block_rows = ROWS - 1
    file.add("ranges", 0, columns)
    parts = [file.read(block) for block in file.index.blocks]
    assert len(parts) == 2
    for name, given_values in columns.items():
        np.testing.assert_array_equal(np.concatenate([part[name] for part in parts]), given_values)
