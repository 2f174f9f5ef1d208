"""Split source code into lines of coloured pieces."""

from pygments.token import Comment, Keyword, Name, Number, String

from gpuwhy.source.languages import lexer_of

MAX_BYTES = 400_000  # a larger file is shown plain, since lexing takes seconds for each megabyte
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
    lines: list[list[tuple[str, str]]] = [[]]
    for token, value in lexer_of(path).get_tokens(text):
        style = next((name for kind, name in _STYLES if token[: len(kind)] == kind), "")
        for number, piece in enumerate(value.split("\n")):
            if number:
                lines.append([])
            if lines[-1] and lines[-1][-1][0] == style:
                piece = lines[-1].pop()[1] + piece
            lines[-1].append((style, piece))
    return lines[:-1]
