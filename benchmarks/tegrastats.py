"""Time a report on a day of tegrastats at 10 Hz, made by repeating the lines of a real log.

python -m benchmarks.tegrastats SEED.log
"""

import argparse
import itertools
import re
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.measure import measure

SAMPLES = 864_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=Path)
    lines = itertools.cycle(re.findall(r"RAM .*\n", parser.parse_args().seed.read_text()))
    with tempfile.TemporaryDirectory() as folder:
        with (log := Path(folder, "day.log")).open("w") as file:
            for sample in range(SAMPLES):
                file.write(
                    f"{datetime(2025, 1, 1) + timedelta(seconds=sample // 10):%m-%d-%Y %H:%M:%S} {next(lines)}"
                )
        runs = [
            measure([sys.executable, "-m", "gpuwhy", "report", str(log)], {"GPUWHY_CACHE": f"{folder}/{n}"})
            for n in range(3)
        ]
        print(f"{log.stat().st_size / 1e6:.0f} MB: {sorted(runs)[1]}")


if __name__ == "__main__":
    main()
