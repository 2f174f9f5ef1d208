"""gpuwhy check"""

import json
from argparse import Namespace

from gpuwhy.answers.measures import measures
from gpuwhy.cli import console
from gpuwhy.cli.compare import GATE_FAILED
from gpuwhy.cli.progress import progress
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.report import FORMAT_VERSION
from gpuwhy.model.units import listed
from gpuwhy.render.document import Document, Item, Text
from gpuwhy.render.formats import markdown
from gpuwhy.render.sentences.comparison import HOW_TO_MEASURE, MEASURES, NEEDS_ITERATIONS, amount


def run(options: Namespace) -> int:
    with progress() as tell:
        capture = console.open_capture(options.captures, options, tell)
        known = measures(analysed := capture._loaded.analysed())
    checks, document = [], Document()
    for name, limit in options.max:
        if name not in known:
            how = HOW_TO_MEASURE.get(name, NEEDS_ITERATIONS)
            raise GpuwhyError(f"The measure {name} is not in {listed(capture._names)}. {how}")
        value, unit, of = known[name][0]
        checks.append(
            {"name": name, "of": of, "unit": unit, "value": value, "limit": limit, "passed": value <= limit}
        )
        said = f"{MEASURES[name]} of {of} is {amount(value, unit)}, and the limit {amount(limit, unit)}."
        document.append(Item("Passed:" if value <= limit else "Failed:", said))
    passed, simulated = all(each["passed"] for each in checks), analysed.trace.simulated
    document += [Text(each.text, "warning") for each in analysed.trace.notices]
    document += [Text("This capture is simulated.", "warning")] if simulated else []
    if options.json:
        found = {"format_version": FORMAT_VERSION, "simulated": simulated, "passed": passed, "checks": checks}
        text = json.dumps(found, indent=2) + "\n"
    else:
        text = (
            markdown.render(document) if options.markdown else console.as_text(document, bool(options.output))
        )
    console.write(text, options.output, capture._inputs)
    return 0 if passed else GATE_FAILED
