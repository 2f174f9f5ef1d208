"""A Document as GitHub-flavoured Markdown."""

import re

from gpuwhy.model.units import printable
from gpuwhy.render.document import Block, Code, Document, Heading, Item, Table, Text

# Besides markup, GitHub acts on @name, #123, $math$ and bare addresses.
_ACTIVE = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|^[#>+=-]|(?<=^\d)\.")
_LINKING = re.compile(r"(@|#(?=\d)|:(?=//)|www(?=\.))")


def escaped(text: str) -> str:
    return _LINKING.sub(r"\1&#8203;", _ACTIVE.sub(r"\\\g<0>", printable(text)))


def _table(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    def cell(text: str) -> str:
        text = text if table.whole or len(text) <= 80 else text[:79] + "…"
        indent = len(text) - len(text.lstrip(" "))
        return "&nbsp;" * indent + escaped(text[indent:])

    head = [
        line([c.title for c in table.columns]),
        line(["---" if c.is_text else "---:" for c in table.columns]),
    ]
    return "\n".join(head + [line([cell(text) for text in row]) for row in table.rows])


def _block(block: Block) -> str:
    if isinstance(block, Heading):
        return f"### {escaped(block.text)}" + (f"\n\n{escaped(block.detail)}" if block.detail else "")
    if isinstance(block, Text):
        return {"strong": "**{}**", "warning": "> {}"}.get(block.style, "{}").format(escaped(block.text))
    if isinstance(block, Code):
        return f"```cpp\n{block.text}\n```"
    if isinstance(block, Item):
        lead = f"**{escaped(block.lead)}** " if block.lead else ""
        first = f"{f'{block.number}.' if block.number else '-'} {lead}{escaped(block.text)}".rstrip()
        return "\n".join([first, *(f"    - {escaped(text)}" for text in block.below)])
    return _table(block)


def render(document: Document) -> str:
    return "\n\n".join(map(_block, document)) + "\n"
