"""All the rules by id, and their pages."""

import ast
import importlib
import inspect
import pkgutil
import re
from functools import cache
from types import ModuleType

from msgspec import Struct

from gpuwhy.findings import rules
from gpuwhy.findings.advice import Advice
from gpuwhy.findings.preconditions import Precondition
from gpuwhy.findings.rule import Rule
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.meaning import Stack

FIXES_TITLE = "What to do"


class Page(Struct, frozen=True):
    markdown: str
    summary: str
    sections: dict[str, str]
    fixes: dict[str, str]  # by label
    advice: list[Advice]
    example: str | None


@cache
def _modules() -> dict[str, ModuleType]:
    names = (f"{rules.__name__}.{each.name}" for each in pkgutil.iter_modules(rules.__path__))
    return {module.RULE.id: module for module in map(importlib.import_module, names)}


def all_rules() -> dict[str, Rule]:
    return {rule_id: module.RULE for rule_id, module in _modules().items()}


def rule_named(rule_id: str) -> Rule:
    if rule_id not in _modules():
        raise GpuwhyError(
            f"There is no finding called {rule_id!r}. The choices are: {', '.join(_modules())}."
        )
    return _modules()[rule_id].RULE


def _advice(label: str, text: str) -> Advice:
    parts = label.split(", ")
    stack = Stack(parts.pop(0)) if parts[0] in tuple(Stack) else None
    parts = [part[0].lower() + part[1:] for part in parts]
    needs = frozenset(Precondition(part) for part in parts if not part.startswith("not "))
    excludes = frozenset(Precondition(part[4:]) for part in parts if part.startswith("not "))
    return Advice(stack, needs, excludes, text)


@cache
def page(rule_id: str) -> Page:
    module = _modules()[rule_named(rule_id).id]
    text = (
        module.__doc__ or ast.get_docstring(ast.parse(inspect.getsource(module))) or ""
    )  # python -OO drops it
    prose, _, example = text.partition("```cpp\n")
    summary, *parts = (" ".join(each.split()) for each in re.split(r"^## (.*)$", prose, flags=re.MULTILINE))
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    _, *fixes = re.split(r" ?- \*\*(.+?):\*\* ", sections.pop(FIXES_TITLE))
    by_label = dict(zip(fixes[::2], fixes[1::2], strict=True))
    return Page(
        markdown=f"# {rule_id}\n\n{text.strip()}\n",
        summary=summary,
        sections=sections,
        fixes=by_label,
        advice=[_advice(*each) for each in by_label.items()],
        example=example.rstrip().removesuffix("\n```") or None,
    )
