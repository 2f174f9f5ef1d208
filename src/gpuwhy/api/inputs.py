"""From what a user names to files: a folder or an archive stands for the captures in it, and twins count once."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from gpuwhy.analysis.job.alignment import named_rank
from gpuwhy.files import as_text, is_export
from gpuwhy.model.errors import CaptureError, OtherFormatError
from gpuwhy.model.trace import Notice
from gpuwhy.model.units import listed

NAMED_TWINS = 3


def is_collection(path: str | os.PathLike[str]) -> bool:
    from gpuwhy.readers.plumbing import archives, folder

    if Path(path).is_dir():
        return not is_export(Path(path))
    return folder.is_url(path) or archives.is_archive(Path(path))


def members(path: str | os.PathLike[str], is_absolute: bool = False) -> dict[str, str]:
    """Where each file of a collection is, by the name to show for it."""
    from gpuwhy.readers.load import is_capture
    from gpuwhy.readers.plumbing import archives, folder

    if folder.is_url(path):
        return {each: each for each in folder.files_in(str(path), is_capture)}
    path = Path(path).absolute() if is_absolute else path
    root = Path(path) if Path(path).is_dir() else archives.folder_of(Path(path))
    found = [str(root)] if is_export(root) else folder.files_in(str(root.absolute()), is_capture)
    return {as_text(Path(path) / Path(each).relative_to(root.absolute())): each for each in found}


def left_out(name: str, place: str, error: CaptureError) -> list[Notice]:
    """For a file of a collection that was not read, if it may be a part of the run."""
    from gpuwhy.readers.plumbing import archives, folder

    is_named_as_capture = name.endswith(folder.CAPTURE_SUFFIXES) and not isinstance(error, OtherFormatError)
    is_part = is_named_as_capture or archives.is_archive(Path(place))
    return [Notice("left-out", f"Left out: {error}")] if is_part else []


def twins(identities: Mapping[str, str], places: Mapping[str, str]) -> dict[str, str]:
    """For each file that repeats another, that other. The likeliest original is kept, since a name can give a rank."""

    ranks = {name: named_rank(name) for name in identities}

    def is_derived(name: str) -> tuple[bool, bool, bool, int]:
        return Path(places[name]).is_symlink(), ranks[name] is None, name.endswith(".gpuwhy"), len(name)

    kept: dict[str, dict[int | None, str]] = defaultdict(dict)
    found = {}
    for name in sorted(identities, key=is_derived):
        same = kept[identities[name]]
        if same and (ranks[name] is None or ranks[name] in same or None in same):
            found[name] = same.get(ranks[name]) or next(iter(same.values()))
        else:  # files that are named as different ranks are taken at their word
            same[ranks[name]] = name
    return found


def notices_of(repeats: Iterable[tuple[str, str]]) -> list[Notice]:
    said = [f"{name} is the same capture as {original}" for name, original in repeats]
    more = [f"{len(said) - NAMED_TWINS:,} more"] if len(said) > NAMED_TWINS else []
    return [Notice("counted-once", f"Counted once: {listed(said[:NAMED_TWINS] + more)}.")] if said else []
