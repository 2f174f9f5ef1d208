"""Records are msgspec's Structs, since some two hundred dataclasses would add half to the time of a short command.

Only the Trace and its tables are dataclasses, for the metadata of their fields.
"""

import dataclasses
from typing import TYPE_CHECKING

from msgspec import Struct, structs

__all__ = ["replace"]

if TYPE_CHECKING:
    from dataclasses import replace  # mypy checks the names and types of its changes, for a Struct too
else:

    def replace(record, /, **changes):
        return (structs.replace if isinstance(record, Struct) else dataclasses.replace)(record, **changes)
