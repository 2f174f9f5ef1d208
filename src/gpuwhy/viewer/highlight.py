"""Split source code into lines of coloured pieces."""

from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Name, Number, String

MAX_BYTES = 400_000  # a larger file is shown plain, since lexing takes seconds for each megabyte
_LEXERS = {"py": "python", "pyx": "cython", "m": "matlab", "jl": "julia", "f90": "fortran", "rs": "rust"}
_STYLES = (
    (Comment.Preproc, "keyword"),
    (Comment, "comment"),
    (Keyword, "keyword"),
    (String, "string"),
    (Number, "number"),
    (Name.Function, "function"),
    (Name.Decorator, "function"),
)


def highlighted(path: str, text: str) -> list[list[tuple[str, str]]]:
    """For each line, pairs of a style and some text."""
    if len(text) > MAX_BYTES:
        return [[("", line)] for line in text.split("\n")]
    lexer = get_lexer_by_name(_LEXERS.get(path.rsplit(".", 1)[-1].lower(), "cuda"), stripnl=False)
    lines: list[list[tuple[str, str]]] = [[]]
    for token, value in lexer.get_tokens(text):
        style = next((name for kind, name in _STYLES if token[: len(kind)] == kind), "")
        for number, piece in enumerate(value.split("\n")):
            if number:
                lines.append([])
            if lines[-1] and lines[-1][-1][0] == style:
                piece = lines[-1].pop()[1] + piece
            lines[-1].append((style, piece))
    return lines[:-1]
