"""The real nsys, as it is on a machine where it cannot convert its own .qdstrm."""

import os
import shutil

from tests.support.optional import nsys


def _link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def without_importer(folder):
    """nsys looks for its importer beside its own folder, so a copy of that folder alone has none."""
    whole = nsys().resolve()
    copy = folder / whole.parent.name
    shutil.copytree(whole.parent, copy, symlinks=True, copy_function=_link_or_copy)
    return copy / whole.name
