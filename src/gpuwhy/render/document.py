"""A page as plain text and tables. No string in it is markup. A block's `type` tells the browser what it is."""

from typing import Literal, TypeAlias

from msgspec import Struct


class Text(Struct, frozen=True):
    text: str
    style: Literal["plain", "strong", "quiet", "warning"] = "plain"
    type: Literal["Text"] = "Text"


class Heading(Struct, frozen=True):
    text: str
    detail: str = ""
    type: Literal["Heading"] = "Heading"


class Item(Struct, frozen=True):
    """A list entry with a lead in bold, and lines below it."""

    lead: str
    text: str
    below: list[str] = []
    number: int | None = None
    type: Literal["Item"] = "Item"


class Code(Struct, frozen=True):
    text: str
    type: Literal["Code"] = "Code"


class Column(Struct, frozen=True):
    title: str
    is_text: bool = False
    optional: bool = False  # left out of a narrow terminal


NAME = Column("name", is_text=True)


class Table(Struct, frozen=True):
    columns: list[Column]
    rows: list[list[str]]
    whole: bool = False  # long names wrap instead of being cut
    type: Literal["Table"] = "Table"


Block: TypeAlias = Text | Heading | Item | Code | Table
Document: TypeAlias = list[Block]
