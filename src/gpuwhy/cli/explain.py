"""gpuwhy explain"""

from argparse import Namespace

from gpuwhy.cli import console
from gpuwhy.findings.catalogue import all_rules, rule_named
from gpuwhy.render.document import Code, Document, Heading, Item, Text


def run(options: Namespace) -> int:
    document: Document
    if options.id is None:
        document = [Heading("Findings"), *(Item(rule.id, rule.summary) for rule in all_rules().values())]
    else:
        rule = rule_named(options.id)
        document = [Text(f"{rule.id}: {rule.summary}", "strong")]
        for title, text in rule.sections.items():
            document += [Heading(title), Text(text)]
        document += [Heading("What to do"), *(Item(f"{stack}:", text) for stack, text in rule.fixes.items())]
        document += [Heading("Example"), Code(rule.example)] if rule.example else []
    console.write(console.as_text(document))
    return 0
