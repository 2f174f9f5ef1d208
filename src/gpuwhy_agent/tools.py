"""Find the vendor's tools, and read what each version of them offers."""

import glob
import os
import re
import shutil
import subprocess
from typing import Dict, List, Optional, Sequence

from gpuwhy_agent import AgentError

_NSYS_PATTERNS = (
    "opt/nvidia/nsight_systems/nsys",  # JetPack 4
    "opt/nvidia/nsight-systems*/*/bin/nsys",
    "opt/nvidia/nsight-systems*/*/target-linux-*/nsys",
    "usr/local/cuda*/bin/nsys",
    "usr/local/cuda*/nsight-systems-*/bin/nsys",
    "usr/lib/nsight-systems/bin/nsys",
    "opt/nvidia/hpc_sdk/*/*/profilers/*/Nsight_Systems/bin/nsys",
    "opt/nvidia/nsight-compute/*/host/target-linux-*/nsys",
    "usr/local/cuda*/nsight-compute-*/host/target-linux-*/nsys",
    "usr/local/NVIDIA-Nsight-Compute*/host/target-linux-*/nsys",
    "Program Files/NVIDIA Corporation/Nsight Systems */target-windows-*/nsys.exe",
    "Program Files/NVIDIA Corporation/Nsight Compute */host/target-windows-*/nsys.exe",
)
_IN_NSIGHT_COMPUTE = (
    "host/target-*/nsys",
    "nsight-compute*/host/target-*/nsys",
    "nsight-compute/*/host/target-*/nsys",
)
_USUAL_FOLDERS = ("usr/local/cuda*/bin", "opt/nvidia/nsight-compute/*", "usr/bin", "usr/sbin")


def _matches(folder: str, patterns: Sequence[str]) -> List[str]:
    """For each pattern in turn, the newest version first."""
    found: List[str] = []
    for pattern in patterns:
        paths = glob.glob(os.path.join(glob.escape(folder), pattern))
        found += sorted(paths, key=lambda path: [int(n) for n in re.findall(r"\d+", path)], reverse=True)
    return [path for path in found if os.access(path, os.X_OK)]


def _chosen(name: str) -> Optional[str]:
    variable = f"GPUWHY_{name.upper()}"
    given = os.environ.get(variable)
    if not given:
        return None
    found = shutil.which(given)
    if not found:
        raise AgentError(f"{variable} is {given}, which is not a program. Point it at {name}, or unset it.")
    return os.path.abspath(found)


def find(name: str) -> Optional[str]:
    """A login without a terminal, and sudo, often lack CUDA's folder on PATH."""
    usual = _matches(os.path.abspath(os.sep), [f"{folder}/{name}" for folder in _USUAL_FOLDERS])
    return _chosen(name) or shutil.which(name) or next(iter(usual), None)


def find_nsys(root: Optional[str] = None) -> List[str]:
    """Every installed nsys, the preferred one first."""
    chosen, on_path, ncu = _chosen("nsys"), shutil.which("nsys"), shutil.which("ncu")
    if chosen:
        return [chosen]
    found = [os.path.abspath(on_path)] if on_path else []
    found += _matches(root or os.path.abspath(os.sep), _NSYS_PATTERNS)
    homes = [os.environ["CONDA_PREFIX"]] if os.environ.get("CONDA_PREFIX") else []
    if ncu:
        homes += [
            os.path.dirname(os.path.realpath(ncu)),
            os.path.dirname(os.path.dirname(os.path.abspath(ncu))),
        ]
    found += [path for home in homes for path in _matches(home, _IN_NSIGHT_COMPUTE)]
    return list({os.path.realpath(path): path for path in found}.values())


def importers(nsys: str) -> List[str]:
    home = os.path.dirname(os.path.dirname(os.path.realpath(nsys)))
    return _matches(home, ["*/QdstrmImporter", "*/QdstrmImporter.exe"])


def output_of(command: List[str], timeout_s: Optional[float] = 30) -> str:
    """All that a command prints, or nothing if it cannot run."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=timeout_s,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode("utf-8", "replace")


def options_of(command: List[str]) -> Dict[str, str]:
    """Each long option in a help text, with its description."""
    text = output_of(command)
    # A description can wrap so that a line begins with another option. Only the least indented are headings.
    heads = list(re.finditer(r"^([ \t]*(?:-\w,? +(?:\[ )?)?)(--[\w-]+)", text, re.MULTILINE))
    columns = [len(head.group(1).expandtabs()) for head in heads if "-" not in head.group(1)]
    heads = [h for h in heads if "-" in h.group(1) or len(h.group(1).expandtabs()) <= min(columns) + 1]
    ends = [head.start() for head in heads[1:]] + [len(text)]
    return {head.group(2): text[head.end() : end] for head, end in zip(heads, ends)}


def offered(description: str, wanted: Sequence[str]) -> List[str]:
    return [each for each in wanted if re.search(rf"(?<![\w-]){re.escape(each)}(?![\w-])", description)]


def text_of(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return file.read().decode("utf-8", "replace")
    except OSError:
        return ""
