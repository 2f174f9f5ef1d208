"""gpuwhy explain"""

from argparse import Namespace

from gpuwhy.cli import console
from gpuwhy.findings.catalogue import FIXES_TITLE, all_rules, page
from gpuwhy.render.document import Code, Document, Heading, Item, Text


def run(options: Namespace) -> int:
    document: Document
    if options.id is None:
        document = [Heading("Findings"), *(Item(rule_id, page(rule_id).summary) for rule_id in all_rules())]
    else:
        rule = page(options.id)
        document = [Text(f"{options.id}: {rule.summary}", "strong")]
        for title, text in rule.sections.items():
            document += [Heading(title), Text(text)]
        document += [Heading(FIXES_TITLE), *(Item(f"{label}:", text) for label, text in rule.fixes.items())]
        document += [Heading("Example"), Code(rule.example)] if rule.example else []
    console.write(console.as_text(document))
    return 0
