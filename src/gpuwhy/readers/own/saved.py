"""A saved .gpuwhy file."""

from gpuwhy.model.canonical import canonical
from gpuwhy.model.trace import Trace
from gpuwhy.model.units import listed
from gpuwhy.readers.plumbing.protocol import CaptureFile
from gpuwhy.store import trace_file
from gpuwhy.store.archive import first_member_is


def recognises(file: CaptureFile) -> bool:
    return first_member_is(file.head, trace_file.SAVED_MANIFEST)


def read(file: CaptureFile) -> Trace:
    trace = canonical(trace_file.read(file.plain_path, file.name, is_trusted=False))
    formats = list(dict.fromkeys(source.format for source in trace.sources))
    return file.labelled(trace, listed(formats) or "gpuwhy")
