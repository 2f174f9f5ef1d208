"""OUTPUT JOB  Record one job with gpuwhy's agent, in a process that can be given its own environment and be ended."""

import json
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "src"))  # nothing needs to be installed

from gpuwhy.record.archive import agent_archive
from gpuwhy_agent import AgentError, collect, supervise


def _write(printed: bytes) -> None:
    sys.stdout.buffer.write(printed)
    sys.stdout.flush()


def main() -> None:
    output, job = sys.argv[1], json.loads(sys.argv[2])
    console = supervise.Console(_write, _write, print, False, False)
    try:
        folder = supervise.record(job, agent_archive(), console)
    except AgentError as error:
        sys.exit(str(error))
    shutil.copyfile(collect.packed(folder), output)


if __name__ == "__main__":
    main()
