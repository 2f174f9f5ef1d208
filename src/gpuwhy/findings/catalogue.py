"""All the rules, by id."""

import importlib
import pkgutil
from functools import cache

from gpuwhy.findings import rules
from gpuwhy.findings.rule import Rule
from gpuwhy.model.errors import GpuwhyError


@cache
def all_rules() -> dict[str, Rule]:
    modules = (
        importlib.import_module(f"{rules.__name__}.{each.name}")
        for each in pkgutil.iter_modules(rules.__path__)
    )
    return {module.RULE.id: module.RULE for module in modules}


def rule_named(rule_id: str) -> Rule:
    if rule_id not in all_rules():
        raise GpuwhyError(
            f"There is no finding called {rule_id!r}. The choices are: {', '.join(all_rules())}."
        )
    return all_rules()[rule_id]


def page(rule_id: str) -> str:
    """A rule's page of the manual, in Markdown."""
    rule = rule_named(rule_id)
    fixes = "\n".join(f"- **{stack}:** {text}" for stack, text in rule.fixes.items())
    parts = [
        f"# {rule.id}",
        rule.summary,
        *(f"## {title}\n\n{text}" for title, text in rule.sections.items()),
    ]
    parts += ["## What to do", fixes]
    return "\n\n".join(parts + ([f"```cpp\n{rule.example}\n```"] if rule.example else [])) + "\n"
