"""The command line. Each command is one thin module, imported only when it runs."""

import importlib
import sys
from collections.abc import Sequence

from gpuwhy.cli.arguments import parser
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.units import printable

BAD_INPUT = 2
INTERRUPTED = 130


def _fail(message: str) -> int:
    print(f"gpuwhy: {printable(message)}", file=sys.stderr)
    return BAD_INPUT


def main(argv: Sequence[str] | None = None) -> int:
    options = parser().parse_args(argv)
    try:
        return importlib.import_module(f"gpuwhy.cli.{options.command}").run(options)
    except GpuwhyError as error:
        return _fail(str(error))
    except MemoryError:
        return _fail(
            "There is not enough memory for this capture. Record a shorter one, or use a larger machine."
        )
    except KeyboardInterrupt:
        return INTERRUPTED
