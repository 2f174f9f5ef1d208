"""Write docs/findings from the rules: python docs/generate.py"""

from pathlib import Path

from gpuwhy.findings import catalogue

FOLDER = Path(__file__).parent / "findings"
_INTRODUCTION = """\
# Findings

A finding names one cause of lost time, with its evidence, its cost, the estimated saving and a fix for the
library in use. `gpuwhy explain ID` prints the same pages as those below.

The first finding is what bounds the program. Next come recurring findings that would save 5% of an iteration,
by saving, and then the rest by what they save over the whole run. One that saves under 2% is *minor*, and
shows only with `--full` and in JSON. Findings with one cause are merged. Savings come from a
[replay](../whatif.md), and do not add up.

| Id | What it means |
| --- | --- |
"""


def pages() -> dict[str, str]:
    rules = catalogue.all_rules().values()
    index = "".join(f"| [{rule.id}]({rule.id}.md) | {rule.summary} |\n" for rule in rules)
    return {"README.md": _INTRODUCTION + index} | {f"{rule.id}.md": catalogue.page(rule.id) for rule in rules}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, text in pages().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
