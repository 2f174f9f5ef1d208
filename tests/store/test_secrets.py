"""What is masked in commands, code and the files of earlier releases, and what is left readable."""

import json
import re
import subprocess
import sys

import pytest

import gpuwhy
from gpuwhy.files import without_credentials
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Notice, Process
from gpuwhy.readers.load import read
from gpuwhy.source.languages import lexer_of
from gpuwhy.store import trace_file
from gpuwhy.store.masked_code import masked_code
from gpuwhy_agent.commands import without_values
from tests.support import kineto, recording
from tests.support.secrets import found_in, made_up, plain

WORD, HEX = plain("word"), "0123456789abcdef"


@pytest.mark.parametrize(
    ("command", "told"),
    [
        (
            "/home/me/bin/python3 -u src/a.py --fp16 --batch-size 32",
            "python3 -u a.py --fp16 --batch-size ***",
        ),
        ("python -u -m pkg.train -m x", "python -u -m pkg.train -m ***"),
        ("python a.py -m x", "python a.py -m ***"),
        (r"C:\bin\trtexec.exe --loadEngine=a.plan -- - -1", "trtexec.exe --loadEngine=*** -- - ***"),
        ("env KEY=x.py app https://u:p@h/a.py -px --aZ3kQ9x0LmN", "env *** *** *** -p*** ***"),
        ("KEY=a/b app", "*** ***"),
        ("", ""),
    ],
)
def test_a_command_keeps_only_names(command, told):
    assert without_values(command.split()) == without_values(told.split()) == told.split()


def masked(text, path="a.py"):
    return "\n".join(masked_code(text, lexer_of(path), range(100), ()))


@pytest.mark.parametrize(
    "line",
    [
        *(
            f'login("{made_up(4, size, prefix)}")'
            for size, prefix in ((34, "hf" + "_"), (24, ""), (20, "/x+"))
        ),
        f'wandb.login(key="{made_up(5, 40, letters=HEX)}")',
        f'use("{"-".join(made_up(size, size, letters=HEX) for size in (8, 4, 4, 4, 12))}")',
        f'use("{made_up(6, 16, "AK" + "IA", "ABCDEFG234")}")',
        f'use(f"postgres://me:{WORD}@db/{{name}}")',
        f'os.environ.get("HF_TOKEN", "{WORD}")',
        f'add("--password", default=b"{WORD}")',
        f'use({{"Authorization": "Basic {WORD}"}})',
        f'use("https://example.invalid/?api_key={WORD}")',
        f'assert "{WORD}" == password',
        f"x = 1  # secret: {WORD}",
        f'x = """-----BEGIN {"PRIVATE"} KEY-----\n{WORD}\n"""',
        f'x = "{"a " * 2000}{WORD}"',
    ],
)
def test_a_secret_is_masked_and_the_code_still_parses(line):
    found = masked(line)
    assert "***" in found and found.count("\n") == line.count("\n") and compile(found, "a.py", "exec")
    assert WORD not in found and not re.search(r"[\w-]{20}", found)


@pytest.mark.parametrize(
    ("path", "line"),
    [
        (
            "a.py",
            'model = load("meta-llama/Llama-2-7b-chat-hf", tokenizer="fast")  # scaled_dot_product_attention',
        ),
        ("a.py", "token = sample(logits, password)"),
        (
            "a.cu",
            'check(e, "cudaStreamCreateWithPriority failed"); // see cudaOccupancyMaxPotentialBlockSize',
        ),
    ],
)
def test_ordinary_code_is_left_alone(path, line):
    assert masked(line, path) == line


def test_a_url_loses_its_credentials():
    assert without_credentials("sftp://me:p@ss@host/a/0.json?sig=x fails") == "sftp://host/a/0.json fails"


def test_an_earlier_file_opens_whole_and_nothing_new_has_its_secrets(tmp_path, cli, monkeypatch):
    secrets = [plain(each) for each in ("argument", "loop", "process", "constant")]
    source = f'A = "{secrets[3]}"\nfor x in f(b):\n    pass\n'
    log = [["S", "a.py", source], ["N", 0, f'for x in f("{secrets[1]}... (a.py:2)']]
    log += [["B", 10, recording.at(1), 0], ["E", 10, recording.at(9)]]
    trace = read(recording.write(tmp_path / "raw", 10, log))
    trace = replace(
        trace,
        names=[log[1][2] if name.startswith("for x") else name for name in trace.names],
        recording=replace(trace.recording, command=["app", "--key", secrets[0]]),
        processes=[Process(10, f"/bin/app --key {secrets[2]}")],
        notices=[Notice("no-capture", f"nsys wrote no capture. It ran app --key {secrets[0]}")],
    )
    with monkeypatch.context() as patch:
        patch.setattr(trace_file, "SAVED_VERSION", 2)
        trace_file.write(trace, old := tmp_path / "old.gpuwhy")
    assert found_in(old.read_bytes(), secrets) == sorted(secrets)
    assert found_in(b"".join(gpuwhy.open(old)._page_data(None)), secrets) == [secrets[3]]
    for command, name in [
        ("save", "a.gpuwhy"),
        ("view", "a.html"),
        ("export", "a.csv"),
        ("report --json", "a"),
    ]:
        assert cli(*command.split(), old, "-o", tmp_path / name).code == 0
        assert found_in((tmp_path / name).read_bytes(), secrets) == [], command
    assert json.loads((tmp_path / "a").read_text())["ranges"][0]["name"] == 'for x in f("..." (a.py:2)'


def test_a_pytorch_trace_that_names_a_process_by_its_command(tmp_path):
    name = {"ph": "M", "name": "process_name", "pid": 10, "tid": 0, "args": {"name": f"python a.py {WORD}"}}
    gpuwhy.open(kineto.write(tmp_path / "t.json", [name, *kineto.training()])).save(tmp_path / "a.gpuwhy")
    assert [each.name for each in read(tmp_path / "a.gpuwhy").processes] == ["python"]


def test_a_report_does_not_import_the_patterns(tmp_path):
    gpuwhy.open(kineto.write(tmp_path / "t.json", kineto.training())).save(tmp_path / "a.gpuwhy")
    code = "import sys, gpuwhy; gpuwhy.open(sys.argv[1]).report(); print('detect_secrets' in sys.modules)"
    assert (
        subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.gpuwhy"], text=True) == "False\n"
    )
