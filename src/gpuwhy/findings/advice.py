"""Choose a page's advice for one run.

Each piece has a label, such as "PyTorch, in training, not compiled", and is given when all of its parts hold. A piece
that names no stack is for all of them. The first stack on a page stands for any that the page leaves out.
"""

from msgspec import Struct

from gpuwhy.findings.preconditions import Precondition
from gpuwhy.model.meaning import Stack


class Advice(Struct, frozen=True):
    stack: Stack | None
    needs: frozenset[Precondition]
    excludes: frozenset[Precondition]
    text: str


def chosen(pieces: list[Advice], stack: Stack, preconditions: frozenset[Precondition]) -> str:
    stacks = [each.stack for each in pieces if each.stack]
    if stacks and stack not in stacks:
        stack = stacks[0]
    return " ".join(
        each.text
        for each in pieces
        if each.stack in (stack, None) and each.needs <= preconditions and not each.excludes & preconditions
    )
