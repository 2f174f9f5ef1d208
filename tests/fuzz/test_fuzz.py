import random

import pytest

from tests.fuzz.damage import damaged
from tests.fuzz.trial import opens, seeds

PARTS = 4


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return seeds(tmp_path_factory.mktemp("seeds"))


def test_every_seed_opens(sound, tmp_path):
    for name, data in sound.items():
        (tmp_path / name).write_bytes(data)
        assert opens(tmp_path / name), name


@pytest.mark.parametrize("part", range(PARTS))
def test_a_damaged_file_gives_a_report_or_a_message(sound, tmp_path, part):
    outcomes = set()
    for name, data in sound.items():
        for number in range(part, 12, PARTS):
            (path := tmp_path / f"{name}-{number}").write_bytes(damaged(data, random.Random(path.name)))
            outcomes.add(opens(path))
    assert outcomes == {True, False}
