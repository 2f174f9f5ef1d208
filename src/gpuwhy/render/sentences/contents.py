"""What a file that may be shared holds."""

from gpuwhy.model.units import counted, listed

RAW = "the program's environment and arguments"


def contents(path: str, source_files: int, whole_sources: bool, is_recording: bool) -> str:
    parts = ["events and their names"]
    parts += ["the machine's name", "the command without its values"] if is_recording else []
    if not source_files:
        return f"{path} holds {listed(parts)}, and no source code."
    files = counted(source_files, "source file")
    code = f"{files} in full" if whole_sources else f"the functions that events point to in {files}"
    return f"{path} holds {listed([*parts, code])}, with what looks like a secret masked."
