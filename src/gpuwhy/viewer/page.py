"""The viewer's one page, which either fetches its data or carries it."""

import base64
import hashlib
import zlib
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path

PIECE_BYTES = 3 << 22  # one string in a browser cannot hold a large capture


def _static(name: str) -> str:
    return files("gpuwhy.viewer").joinpath("static", name).read_text("utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _around_data(connect: str) -> tuple[str, str]:
    script, style = _static("app.js"), _static("app.css")
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; img-src data:; "
        f"connect-src {connect}; base-uri 'none'; form-action 'none'"
    )
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta '
        f'http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><meta name="referrer" '
        'content="no-referrer">'
        f'<title>gpuwhy</title><link rel="icon" href="data:,"><style>{style}</style>'
        '<body><div id="app"><p class="loading">Loading the capture…</p></div>'
    )
    return head, f"<script>{script}</script></body></html>"


def served() -> bytes:
    return "".join(_around_data("'self'")).encode()


def _compressed(data: Sequence[bytes | memoryview]) -> Iterator[bytes]:
    compressor = zlib.compressobj(1)
    for part in data:
        for at in range(0, len(part), PIECE_BYTES):
            yield compressor.compress(part[at : at + PIECE_BYTES])
    yield compressor.flush()


def write(data: Sequence[bytes | memoryview], path: Path) -> None:
    head, tail = _around_data("'none'")
    with path.open("wb") as file:
        file.write(head.encode())
        for piece in filter(None, _compressed(data)):
            file.write(b'<script type="application/octet-stream">' + base64.b64encode(piece) + b"</script>")
        file.write(tail.encode())
