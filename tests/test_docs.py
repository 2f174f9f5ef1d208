import re

import gpuwhy
from docs import generate
from gpuwhy.cli.arguments import parser
from gpuwhy.model import report
from tests.support.optional import ROOT

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]


def text_of(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def test_the_pages_of_the_findings_are_current():
    assert {path.name: path.read_text("utf-8") for path in generate.FOLDER.iterdir()} == generate.pages()


def test_links_lead_somewhere():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\(([^):#]+)[)#]", page.read_text("utf-8"))
    ]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_every_json_field_and_public_name_is_described():
    kinds = [kind for kind in vars(report).values() if hasattr(kind, "__struct_fields__")]
    described = set(re.findall(r"\w+", text_of("json.md")))
    assert {name for kind in kinds for name in kind.__struct_fields__} - described == set()
    assert [name for name in gpuwhy.__all__ if name not in text_of("python.md")] == []


def test_every_option_is_described():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    commands = parser()._subparsers._group_actions[0].choices.values()
    options = [action.option_strings for command in commands for action in command._actions]
    assert [
        each for each in options if each and "-h" not in each and not any(flag in manual for flag in each)
    ] == []
