"""gpuwhy doctor"""

import json
from argparse import Namespace

from gpuwhy.cli import console, remote
from gpuwhy.render.document import Document, Item, Text

_RECORDS = {
    "nsys": "CUDA, NVTX and OS calls, with Nsight Systems",
    "nvprof": "CUDA and NVTX, with nvprof",
    "torch": "PyTorch's operators and their CUDA work, with torch.profiler",
    "host": "Python's functions and loops, but no CUDA events",
}


def run(options: Namespace) -> int:
    found = remote.target_of(options).ask({"verb": "doctor"})
    document: Document = [
        Text(f"On {found['host']}, gpuwhy run records {_RECORDS[found['backend']]}.", "strong")
    ]
    if found["backend_without_torch"] != found["backend"]:
        document.append(Text(f"Without PyTorch, it records {_RECORDS[found['backend_without_torch']]}."))
    for check in found["checks"]:
        lead = f"[{'ok' if check['ok'] else 'no'}] {check['name']}:"
        document.append(Item(lead, check["found"], [check["mend"]] if check["mend"] else []))
    console.write(json.dumps(found, indent=2) + "\n" if options.json else console.as_text(document))
    return 0
