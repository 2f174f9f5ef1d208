"""The agent's recording functions, with the rest of gpuwhy behind them. A recorded program pays for no more imports."""

from typing import Any

from gpuwhy.model.errors import GpuwhyError
from gpuwhy_agent.api import Library, Recording, profile, range, recording, start, stop, view

__all__ = ["Recording", "profile", "range", "recording", "start", "stop", "view"]


def _open(path: str) -> Any:
    from gpuwhy.api import open

    return open(path)


def _save(packed: str, output: str, whole_sources: bool) -> None:
    from gpuwhy.api.recording import save

    save(packed, output, whole_sources)


Library.error, Library.open, Library.save = GpuwhyError, _open, _save
