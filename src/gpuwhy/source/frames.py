"""Read a place in the user's code out of a range's name or stack."""

import re
import sys

from gpuwhy.model.report import Location

_PYTHON_FRAME = re.compile(r"(.+)\((\d{1,9})\): (.*)")
_FILE_AND_LINE = re.compile(
    r"(?:^|[@ (])((?:/[^:@()]*|[^\s:@()]+)\.(?:py|jl|cu|cuh|cc|cpp|cxx|c|h|hpp|f90|m|rs)):(\d{1,9})\b"
)
_INSTRUMENTED = re.compile(r"(.+?) \((.+):(\d{1,9})\)")  # as gpuwhy's own ranges are named
_MAX_NAME = 2000
# PyTorch strips the site-packages prefix from a file's path, which leaves the package's name in front.
_PACKAGES = frozenset(
    "torch torchvision torchaudio transformers diffusers accelerate lightning pytorch_lightning deepspeed "
    "numpy PIL cupy triton tqdm timm nn vllm sglang aiter flashinfer flash_attn xformers triton_kernels "
    "megatron torchtitan peft einops".split()
)


def python_frame(text: str) -> Location | None:
    found = _PYTHON_FRAME.fullmatch(text[:_MAX_NAME])
    return Location(found[1], int(found[2]), found[3]) if found else None


def is_users(location: Location) -> bool:
    path = location.file.replace("\\", "/")
    top = path.split("/")[0].removesuffix(".py")
    installed = re.search(r"(site|dist)-packages/|/lib/python\d", path) or top in _PACKAGES
    is_generated = "torchinductor_" in path or "/torch_compile_cache/" in path
    return not (installed or is_generated or path.startswith("<") or top in sys.stdlib_module_names)


def user_location(text: str) -> Location | None:
    """The innermost place in the user's own code that a name, or a stack joined by ";", gives."""
    for part in text.split(";"):
        if (frame := python_frame(part)) and is_users(frame):
            return frame
    if (ours := _INSTRUMENTED.fullmatch(text[:_MAX_NAME])) and re.search(r"\.\w{1,4}$", ours[2]):
        return Location(ours[2], int(ours[3]), None if " " in ours[1] else ours[1])
    named = _FILE_AND_LINE.search(text[:_MAX_NAME])
    return Location(named[1], int(named[2]), None) if named else None
