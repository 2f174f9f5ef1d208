import itertools
import os
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import gpuwhy
from gpuwhy.cli import main
from gpuwhy.simulate.export import write_sqlite

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["GPUWHY_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("COLUMNS", None)


@pytest.fixture
def saved(tmp_path):
    """Write a simulated Program as a Nsight Systems export, and return its path."""
    numbers = itertools.count()

    def save(program):
        path = tmp_path / f"run{next(numbers)}.sqlite"
        write_sqlite(getattr(program, "machine", program), path)
        return path

    return save


@pytest.fixture
def capture(saved):
    return lambda program, **options: gpuwhy.open(saved(program), **options)


@pytest.fixture
def report(capture):
    """A Program's report, as its JSON."""
    return lambda program, window="all", **options: capture(program, **options).report(window).to_dict()


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        try:
            code = main([str(each) for each in arguments])
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err, words=" ".join(out.split()))

    return run


@pytest.fixture
def pasted(tmp_path):
    """The report on some texts, each saved as a file."""
    numbers = itertools.count()

    def read(*texts, **options):
        paths = [tmp_path / f"paste{next(numbers)}" for _ in texts]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return gpuwhy.open(*paths, **options).report().to_dict()

    return read
