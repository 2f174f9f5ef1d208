"""gpuwhy instrument"""

from argparse import Namespace

from gpuwhy.cli import console
from gpuwhy.model.units import counted
from gpuwhy.record.instrument import instrument_tree
from gpuwhy.render.document import Document, Text

SHOWN = 10


def run(options: Namespace) -> int:
    tally = instrument_tree(options.source, options.output)
    added = f"{counted(tally.functions, 'function')} and {counted(tally.loops, 'loop')}"
    document: Document = [
        Text(f"Added ranges to {added} in {counted(tally.files, 'file')}.", "strong"),
        Text(
            f"Build {options.output} as you build the original, then `gpuwhy run --source {options.source} -- PROGRAM`."
        ),
    ]
    if tally.barred:
        text = f"Left {counted(tally.barred, 'function')} without a range, such as constexpr or device code."
        document.append(Text(text))
    if tally.unparsed:
        places = ", ".join(tally.unparsed[:SHOWN]) + (", …" if len(tally.unparsed) > SHOWN else "")
        text = (
            f"Left {counted(len(tally.unparsed), 'function')} alone, where a macro hides the syntax: {places}"
        )
        document.append(Text(text, "warning"))
    console.write(console.as_text(document))
    return 0
