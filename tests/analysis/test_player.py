import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gpuwhy.analysis.replay.player import Player

# For each node, its edges: how far back the source lies, and the weight.
NODES = st.lists(
    st.lists(st.tuples(st.sampled_from([1, 1, 2, 5]), st.integers(-9, 99)), max_size=2), max_size=40
)


@given(NODES)
def test_a_node_happens_when_its_last_edge_allows(nodes):
    recorded, edges = np.arange(len(nodes)) * 1000, []
    expected = recorded.tolist()
    for node, inputs in enumerate(nodes):
        if own := [(node - back, node, weight) for back, weight in inputs if back <= node]:
            expected[node] = max(expected[source] + weight for source, _, weight in own)
            edges += own
    source, target, weight = np.array(edges, np.int64).reshape(-1, 3).T
    assert Player(source, target, recorded).play(weight).tolist() == expected
