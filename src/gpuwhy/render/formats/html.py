"""A Document as a fragment of HTML, for notebooks."""

from html import escape

from gpuwhy.model.units import printable
from gpuwhy.render.document import Block, Code, Document, Heading, Item, Table, Text


def _text(text: str) -> str:
    # A notebook reads text between two dollar signs as mathematics, unless they are in separate elements.
    return escape(printable(text)).replace("$", "<span>$</span>")


def _table(table: Table) -> str:
    styles = [
        f"text-align:{'left' if column.is_text else 'right'};white-space:pre-wrap" for column in table.columns
    ]

    def row(tag: str, cells: list[str]) -> str:
        return (
            "<tr>"
            + "".join(f'<{tag} style="{s}">{_text(c)}</{tag}>' for s, c in zip(styles, cells, strict=True))
            + "</tr>"
        )

    titles = [column.title for column in table.columns]
    return f"<table>{row('th', titles) if any(titles) else ''}{''.join(row('td', each) for each in table.rows)}</table>"


def _block(block: Block) -> str:
    if isinstance(block, Heading):
        return f"<h4>{_text(block.text)} <small>{_text(block.detail)}</small></h4>"
    if isinstance(block, Text):
        return (
            f"<p><strong>{_text(block.text)}</strong></p>"
            if block.style == "strong"
            else f"<p>{_text(block.text)}</p>"
        )
    if isinstance(block, Code):
        return f"<pre>{escape(block.text)}</pre>"
    if isinstance(block, Item):
        lead = f"{block.number}. {block.lead}" if block.number else block.lead
        return f"<p><strong>{_text(lead)}</strong> {'<br>'.join(map(_text, [block.text, *block.below]))}</p>"
    return _table(block)


def render(document: Document) -> str:
    return f"<div>{''.join(map(_block, document))}</div>"
