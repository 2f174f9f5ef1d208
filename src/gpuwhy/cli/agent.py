"""gpuwhy agent"""

from argparse import Namespace

from gpuwhy.cli import remote
from gpuwhy.files import atomic_output
from gpuwhy.record.archive import agent_archive


def run(options: Namespace) -> int:
    with atomic_output(options.output) as partial:
        partial.write_bytes(agent_archive())
    remote.say(f"Wrote {options.output}. With it on PYTHONPATH, `import gpuwhy` works from Python 3.6 on.")
    return 0
