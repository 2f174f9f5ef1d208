"""Made-up secrets, and a search for them in everything that a file holds."""

import base64
import gzip
import io
import random
import re
import string
import zipfile
import zlib

import polars as pl


def made_up(seed, length, prefix="", letters=string.ascii_letters + string.digits):
    return prefix + "".join(random.Random(seed).choices(letters, k=length))


def plain(name):
    """One that no pattern can tell from a word."""
    return "zebra" + name


def layers(data):
    """The bytes, and all that is packed or encoded in them."""
    yield data
    inner = []
    if data.startswith(b"PK\3\4"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            inner = [archive.read(name) for name in archive.namelist()]
    elif data.startswith(b"\x1f\x8b"):
        inner = [gzip.decompress(data)]
    elif data.startswith(b"PAR1"):
        inner = [pl.read_parquet(io.BytesIO(data)).write_ndjson().encode()]
    elif pieces := re.findall(rb'<script type="application/octet-stream">(.*?)</script>', data):
        inner = [zlib.decompress(b"".join(map(base64.b64decode, pieces)))]
    for each in inner:
        yield from layers(each)


def found_in(data, secrets):
    """Which of them are there. A piece counts, since names and notes are cut short."""
    everything = b"\n".join(layers(data.encode() if isinstance(data, str) else data))
    return sorted(each for each in secrets if any(piece.encode() in everything for piece in _pieces(each)))


def _pieces(secret):
    return [secret[at : at + 14] for at in range(max(len(secret) - 13, 1))]
