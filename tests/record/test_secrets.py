"""Secrets are planted in arguments, URLs, the environment and source, and no output holds any."""

import json
import os
import re
import signal
import stat
import sys
from pathlib import Path

import pytest

import gpuwhy
from tests.support.mcp import ask
from tests.support.optional import nsys, package, program
from tests.support.secrets import found_in, made_up, plain

IN_ARGUMENTS = [plain(each) for each in ("next", "joined", "short", "alone", "url", "query")]
ARGUMENTS = [
    *("--api-key", IN_ARGUMENTS[0], f"--key={IN_ARGUMENTS[1]}", f"-p{IN_ARGUMENTS[2]}", IN_ARGUMENTS[3]),
    f"https://user:{IN_ARGUMENTS[4]}@example.invalid/x?sig={IN_ARGUMENTS[5]}",
]
IN_ENVIRONMENT = [plain("inherited"), plain("given")]
IN_UNUSED_CODE = [plain("constant"), plain("unused"), plain("otherfile")]
IN_USED_CODE = [plain("typed"), made_up(1, 34, "hf" + "_"), plain("comment"), plain("login"), made_up(2, 32)]
IN_NAMES = [made_up(3, 36, "gh" + "p_"), plain("ranged")]
SECRETS = [*IN_ARGUMENTS, *IN_ENVIRONMENT, *IN_UNUSED_CODE, *IN_USED_CODE, *IN_NAMES]
JOB = f"""
    import sys, time
    import gpuwhy, settings
    GREETING = "{IN_UNUSED_CODE[0]}"
    def unused():
        return "{IN_UNUSED_CODE[1]}"
    def connect(*_):
        api_key: str = "{IN_USED_CODE[0]}"
        hub = "{IN_USED_CODE[1]}"  # the password is {IN_USED_CODE[2]}
        return "https://me:{IN_USED_CODE[3]}@example.invalid/", hub, api_key
    def work(count):
        total = 0
        for number in range(count):
            total += number
        for _ in ("{IN_USED_CODE[4]}", 1):
            connect(time.sleep(0.001))
    def main():
        for step in range(40):
            with gpuwhy.range("GET {IN_NAMES[0]} ftp://me:{IN_NAMES[1]}@example.invalid"):
                work(100_000)
    """


def plant(shell, ending="main()"):
    shell.env["SERVICE_LOGIN"] = IN_ENVIRONMENT[0]
    shell.write("settings.py", f'GREETING = "{IN_UNUSED_CODE[2]}"')
    return shell.write("job.py", JOB + ending + "\n")


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def code_in(path):
    return {file.path: file.text for file in gpuwhy.open(path)._run.trace.files}


def outputs_of_every_command(cli, capture, folder, source):
    """By command: what it printed, and what it wrote."""
    printing = [
        *(f"report {each}" for each in ("", "--full", "--json", "--markdown", "--brief", "--csv ranges")),
        *(f"whatif --speedup work*=2 {each}" for each in ("", "--json")),
        *(f"check --max mean=100s {each}" for each in ("", "--json")),
        *(f"compare {capture} {each}" for each in ("", "--json")),
    ]
    writing = {
        "a.html": "view",
        "b.html": f"view --source {source} --compare {capture}",
        "a.gpuwhy": "save",
        "b.gpuwhy": f"save --source {source}",
        **dict.fromkeys(("a.json.gz", "a.csv", "a.parquet"), "export"),
        "b.parquet": "export --table ranges",
    }
    found = {}
    for command in [*printing, *(f"{each} -o {folder / name}" for name, each in writing.items())]:
        verb, *options = command.split()
        done = cli(verb, capture, *options)
        assert done.code == 0, done.err
        found[command] = done.out + done.err
    calls = [("report", {}), ("table", {"name": "ranges"}), ("events", {"start_ns": 0, "end_ns": 10**11})]
    calls = [(tool, given | {"capture": str(capture)}) for tool, given in [*calls, ("whatif", {})]]
    _, answers = ask([*calls, ("compare", {"before": str(capture), "after": str(capture)})], capture.parent)
    assert not any(each.is_error for each in answers)
    found["mcp"] = "".join(each.content[0].text for each in answers)
    return found | {name: (folder / name).read_bytes() for name in writing}


def leaks(outputs):
    return {name: found for name, data in outputs.items() if (found := found_in(data, SECRETS))}


@pytest.mark.parametrize("backend", ["host", "nsys", "torch"])
def test_no_output_of_any_command_holds_a_secret(shell, cli, backend):
    {"nsys": nsys, "torch": lambda: package("torch"), "host": int}[backend]()
    plant(shell, "import torch; main()" if backend == "torch" else "main()")
    command = ["--env", f"MINE={IN_ENVIRONMENT[1]}", "--", sys.executable, "job.py", *ARGUMENTS]
    done = shell.record("--json", *command, backend=backend)
    saved = shell.folder / "run.gpuwhy"
    outputs = outputs_of_every_command(cli, saved, shell.folder, shell.folder)
    assert leaks(outputs | {"run": done.out + done.err, "run.gpuwhy": saved.read_bytes()}) == {}
    for name in ("a.html", "b.gpuwhy"):  # the search does see inside them
        assert found_in(outputs[name], ["GREETING", "hub"]) == ["hub"]
    assert (
        found_in(outputs["a.parquet"], ["job.py"]) == found_in(outputs["a.json.gz"], ["job.py"]) == ["job.py"]
    )
    report = json.loads(done.out)
    assert report == shell.report() | {"sources": report["sources"]}
    assert report["recording"]["command"][1:] == "job.py --api-key *** --key=*** -p*** *** ***".split()
    assert code_in(saved)["job.py"].split("\n")[11] == "    for number in range(count):"
    assert (
        "the command without its values and the functions that events point to in 1 source file" in done.err
    )


def test_a_profilers_own_files_are_private_and_what_is_made_of_them_holds_no_secret(shell, cli):
    nsys()
    shell.write(
        "job.py", plant(shell).read_text().replace(IN_USED_CODE[4], "").replace('"GET ', '"work"):  # "')
    )
    done = shell.record("--keep", "raw", "--", sys.executable, "job.py", *ARGUMENTS, backend="nsys")
    export = shell.folder / "raw/capture.sqlite"
    assert "Do not share raw" in done.err and (mode(export.parent), mode(export)) == (0o700, 0o600)
    assert {IN_ARGUMENTS[0], IN_ENVIRONMENT[0]} <= set(found_in(export.read_bytes(), SECRETS))
    outputs = outputs_of_every_command(cli, export, shell.folder, shell.folder)
    shell.env["GPUWHY_MAX_EVENTS"] = "120"
    for command in ("save -o long.gpuwhy", "view -o long.html"):
        assert shell.gpuwhy(*command.split(), "--source", ".", export).returncode == 0
        outputs[command] = (shell.folder / command.split()[-1]).read_bytes()
    assert leaks(outputs) == {}


@pytest.mark.parametrize("words", [[sys.executable, "-c", "x = '{}'"], ["sh", "-c", "X={} true"]])
def test_code_on_the_command_line_is_left_out(shell, words):
    done = shell.record("--json", "--", *(each.format(SECRETS[0]) for each in words))
    assert json.loads(done.out)["recording"]["command"][1:] == ["-c", "***"]
    assert leaks({"said": done.out + done.err, "file": (shell.folder / "run.gpuwhy").read_bytes()}) == {}


def test_a_fetched_run_holds_no_secret(shell):
    plant(shell, "main(); print(flush=True); time.sleep(5)")
    process = shell.begin_gpuwhy("run", "--backend", "host", "--", sys.executable, "job.py", *ARGUMENTS)
    process.stdout.readline()
    os.kill(process.pid, signal.SIGKILL)
    process.wait()
    done = shell.gpuwhy("fetch", "--json")
    assert "run.gpuwhy holds" in done.err and "def work" in code_in(shell.folder / "run.gpuwhy")["job.py"]
    assert leaks({"said": done.out + done.err, "file": (shell.folder / "run.gpuwhy").read_bytes()}) == {}


def test_whole_sources_go_in_when_asked_for_and_are_masked_too(shell, cli):
    plant(shell)
    done = shell.record("--whole-sources", "--", sys.executable, "job.py", *ARGUMENTS)
    saved, made = shell.folder / "run.gpuwhy", shell.folder / "made"
    assert "1 source file in full" in done.err
    assert " ".join((done.out + done.err).lower().split()).count("no cuda") == 1
    assert found_in(saved.read_bytes(), SECRETS) == IN_UNUSED_CODE[:2]
    for verb in ("save", "view"):
        assert "the functions that" in cli(verb, saved, "-o", made).err
        assert found_in(made.read_bytes(), SECRETS) == []
        assert "in full" in cli(verb, saved, "--whole-sources", "-o", made).err
        assert found_in(made.read_bytes(), SECRETS) == IN_UNUSED_CODE[:2]


def stand_in_for_nsys(shell, text):
    helping = (
        "if '--help' in sys.argv: sys.exit(print(\"\\t-t, --trace=\\n\\t   Possible values are 'cuda'.\"))\n"
    )
    shell.tool("nsys", helping + text)
    shell.env["GPUWHY_NSYS"] = str(shell.folder / "bin/nsys")


def test_a_log_that_quotes_the_command_and_the_environment_is_quoted_without_them(shell):
    plant(shell)
    stand_in_for_nsys(shell, "print('No room.', os.environ['SERVICE_LOGIN'], *sys.argv[-7:])")
    done = shell.gpuwhy("run", "--", "true", *ARGUMENTS)
    assert "nsys wrote no capture. No room. *** true --api-key" in " ".join(done.out.split())
    assert leaks({"said": done.out + done.err, "file": (shell.folder / "run.gpuwhy").read_bytes()}) == {}


def test_a_run_that_cannot_be_read_is_kept_for_its_owner_alone(shell):
    text = "output = next(each for each in sys.argv if each.startswith('--output='))[9:]\n"
    text += "open(output + '.qdstrm', 'w').write('NVIDIA Tegra Profiler Stream 2021@5@4 ' + repr(sys.argv))"
    stand_in_for_nsys(shell, text)
    done = shell.gpuwhy("run", "--backend", "nsys", "--", "true", *ARGUMENTS)
    kept = Path(re.search(r"kept as (\S+),", done.err)[1])
    assert done.returncode == 2 and "Do not share" in done.err and not list(shell.folder.glob("*.gpuwhy"))
    assert (mode(kept.parent), mode(kept)) == (0o700, 0o600) and found_in(kept.read_bytes(), SECRETS)
    assert "version 2021.5.4" in shell.gpuwhy("save", kept, "-o", "run.gpuwhy").err


@pytest.mark.parametrize("is_whole", [False, True])
def test_a_program_that_records_itself(shell, python, is_whole):
    is_alone = python != sys.executable
    if is_alone:
        shell.gpuwhy("agent")
        shell.env["PYTHONPATH"] = "gpuwhy.pyz"
    shell.write("job.py", plant(shell, "").read_text().replace(IN_USED_CODE[4], ""))
    text = f"""
        import gpuwhy, job
        gpuwhy.profile(job.work, 1000, output="run.gpuwhy", whole_sources={is_whole})
        """
    assert shell.run(python, shell.write("main.py", text), *ARGUMENTS).err == ""
    saved = shell.folder / "run.gpuwhy"
    # The agent alone has no patterns, so the sources that it is asked for are as they are.
    expected = [*IN_UNUSED_CODE[:2], *([*IN_USED_CODE[:4], *IN_NAMES] * is_alone)] * is_whole
    assert set(found_in(saved.read_bytes(), SECRETS)) - {IN_UNUSED_CODE[2]} == set(expected)
    assert ("job.py" in code_in(saved)) == (is_whole or not is_alone)
    assert shell.counts()["work (job.py:10)"] == 5


def test_native_code_keeps_its_functions_and_names_its_loops_without_literals(shell):
    text = f"""
        #include <cstring>
        #include <unistd.h>
        #define GREETING "{IN_UNUSED_CODE[0]}"
        const char *unused() {{ return "{IN_UNUSED_CODE[1]}"; }}
        template <typename T>
        auto work(T count) -> int {{
          const char *hub = "{IN_USED_CODE[1]}"; /* password: {IN_USED_CODE[2]} */
          while (strlen("{IN_USED_CODE[4]}") && count--) usleep(500);
          return hub[0];
        }}
        int main() {{ for (int step = 0; step < 5; step++) work(3); }}
        """
    shell.write("src/main.cpp", text)
    shell.gpuwhy("instrument", "src", "-o", "out")
    assert IN_USED_CODE[4][:9] not in str(
        re.findall(r"RANGE\(.*?\) ", (shell.folder / "out/main.cpp").read_text())
    )
    assert shell.run(program("g++"), "out/main.cpp", "-o", "app", "-ldl").err == ""
    shell.record("--source", "src", "--", "./app")
    assert found_in((shell.folder / "run.gpuwhy").read_bytes(), SECRETS) == []
    assert shell.counts()['while strlen("...") && count-- (main.cpp:8)'] == 5
    assert code_in(shell.folder / "run.gpuwhy")["main.cpp"].split("\n")[2:7] == [
        *("", "", "template <typename T>", "auto work(T count) -> int {"),
        '  const char *hub = "***"; /* password****/',
    ]
