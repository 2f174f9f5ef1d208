"""The long run: python -m tests.fuzz SECONDS FOLDER [CAPTURE...]

It damages the built-in seeds and the captures at random. FOLDER gets one file for each kind of fault, and
those that are there are tried first.
"""

import faulthandler
import os
import random
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

from gpuwhy.readers.plumbing.compression import unpacked
from tests.fuzz.damage import damaged
from tests.fuzz.trial import opens, seeds

HANG_S = 60


def _try(data, scratch, kept):
    (scratch / "input").write_bytes(data)
    faulthandler.dump_traceback_later(HANG_S, exit=True)
    try:
        return "opened" if opens(scratch / "input") else "refused"
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a panic in a library is no Exception
        frames = traceback.extract_tb(error.__traceback__)
        last = [
            each for each in frames if "site-packages" not in each.filename and "/lib/" not in each.filename
        ][-1]
        name = f"{Path(last.filename).stem}-{last.lineno}-{type(error).__name__}"
        if not (kept / name).exists():
            (kept / name).write_bytes(data)
            print(f"{name}: {str(error)[:120]!r}\n    {last.line}", flush=True)
        return "faults"


def main(seconds, folder, *captures):
    warnings.simplefilter("error", RuntimeWarning)
    os.environ["GPUWHY_CACHE_GB"] = "0"
    (kept := Path(folder)).mkdir(exist_ok=True)
    outcomes, end = Counter(), time.monotonic() + float(seconds)
    with tempfile.TemporaryDirectory() as scratch:
        sound = list(seeds(Path(scratch)).values())
        for capture in captures:
            with unpacked(Path(capture)) as (file, _):
                sound.append(file.read())
        for data in [(path.read_bytes(), path.unlink())[0] for path in list(kept.iterdir())]:
            outcomes[_try(data, Path(scratch), kept)] += 1
        while time.monotonic() < end:
            outcomes[_try(damaged(random.choice(sound), random), Path(scratch), kept)] += 1
    print(dict(outcomes))
    return int(outcomes["faults"] > 0)


sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
