import sys

import pytest

import gpuwhy
from gpuwhy.model.report import Location
from gpuwhy.model.trace import SourceFile
from gpuwhy.model.units import MS
from gpuwhy.source.index import SourceIndex
from gpuwhy.source.tree import SourceTree
from tests.support import kineto
from tests.support.programs import steady

CUDA = """\
// __global__ void work(int) { commented out }
static __global__ void work(float *data);

template <typename T>
static __global__ __launch_bounds__(512, 1) void work(
    T *data, void (*callback)(int))
{
  // 'defog:9' out = zeros(size(in));
  // 'defog:43' out = 255 * out;
  data[0] = "}"[0];
  /* 'helper:2' y = x; */
  data[1] = 0;
}

void first(float *data) {
  if (data) { ns::work<float><<<1, 1>>>(data); }
}

void second(float *data) {
  cudaLaunchKernel((const void *)work, 1, 1, 0);
}
"""
INDUCTOR = """\
# kernel path: cache/ab/cab.py
# Topologically Sorted Source Nodes: [x, y], Original ATen: [aten.add, aten.relu]
triton_poi_fused_0 = async_compile.triton('triton_poi_fused_0', '''
@triton.jit
def triton_poi_fused_0(in_ptr0):
    pass
''')

def call(args):
    # Topologically Sorted Source Nodes: [y], Original ATen: [aten.relu]
    triton_poi_fused_0.run(buf0, 16)
"""
GRAPH = """\
    def forward(self, a):
         # File: /app/model.py:7 in forward, code: x = a + 1
        x: "f32[4]" = a + 1

         # File: /app/model.py:8 in forward, code: y = x.relu()
        y: "f32[4]" = x.relu();  x = None
"""


def index(**files):
    return SourceIndex(
        SourceTree([SourceFile(name.replace("_", ".", 1), text) for name, text in files.items()], [])
    )


def lines(locations):
    return [(at.file, at.line) for at in locations]


def test_a_kernel_is_found_by_name_with_all_its_launches():
    found = index(a_cu=CUDA)
    assert found.kernel_definitions("void ns::work<float>(float*)") == [
        Location("a.cu", 5, "work", by_name=True)
    ]
    assert [(at.line, at.function) for at in found.launches("work(float*)", ())] == [
        (16, "first"),
        (20, "second"),
    ]
    assert lines(found.launches("work", [Location("/board/a.cu", 19, "second")])) == [("a.cu", 20)]
    assert found.kernel_definitions("first") == []


def test_generated_code_leads_to_each_line_that_it_came_from():
    matlab = index(a_cu=CUDA).origins("a.cu")
    assert lines(matlab[10]) == [("defog.m", 9), ("defog.m", 43)]
    assert lines(matlab[5]) == [("defog.m", 9), ("defog.m", 43), ("helper.m", 2)]
    assert 16 not in matlab
    directives = index(b_cu='int a;\n#line 40 "model.dsl"\nint b;\nint c;\n#line 7\nint d;').origins("b.cu")
    assert {line: lines(found) for line, found in directives.items()} == {
        3: [("model.dsl", 40)],
        4: [("model.dsl", 41)],
        6: [("model.dsl", 7)],
    }
    inductor = index(out_py=INDUCTOR, graph_py=GRAPH)
    assert lines(inductor.kernel_definitions("triton_poi_fused_0")) == [("out.py", 5)]
    assert lines(inductor.launches("triton_poi_fused_0", ())) == [("out.py", 11)]
    assert lines(inductor.origins("out.py")[5]) == [("/app/model.py", 7), ("/app/model.py", 8)]
    assert lines(inductor.origins("out.py")[11]) == [("/app/model.py", 8)]


def test_findings_name_the_line_and_say_when_only_a_name_matched(cli, saved, tmp_path):
    (tmp_path / "a.cu").write_text(CUDA)
    assert (
        "At a.cu:16 (first, matched by name alone)"
        in cli("report", saved(steady()), "--source", tmp_path).words
    )


def test_a_call_stack_chooses_between_launch_sites(saved, tmp_path):
    (tmp_path / "a.cu").write_text(CUDA)
    program = steady(5 * MS)
    for row in program.machine.tables["CUPTI_ACTIVITY_KIND_RUNTIME"]:
        row["callchainId"] = 3
    for depth, symbol in enumerate(["cudaLaunchKernel", "work(float*)", "second(float*)", "main"]):
        program.add("CUDA_CALLCHAINS", id=3, symbol=symbol, stackDepth=depth)
    (finding, *_) = gpuwhy.open(saved(program), source=tmp_path).report().to_dict()["findings"]
    assert finding["locations"][0]["line"] == 20


def test_a_source_that_no_longer_fits_the_capture_is_marked():
    assert not index(t_py="\ndef load():\n    pass").recorded("t.py(2): load")[0].changed
    assert index(t_py="\ndef other():\n    pass").recorded("t.py(2): load")[0].changed


@pytest.mark.skipif(sys.platform == "win32", reason="makes symbolic links")
def test_no_path_in_a_capture_reaches_outside_the_folders(tmp_path):
    (inside := tmp_path / "project").mkdir()
    (secret := tmp_path / "secret.py").write_text("password = 'hunter2'")
    (inside / "link.py").symlink_to(secret)
    (inside / "up").symlink_to(tmp_path)
    (inside / "train.py").write_text("\ndef load():\n    pass")
    paths = [secret, "../secret.py", "link.py", "up/secret.py", "project/../secret.py"]
    events = [kineto.event("python_function", f"{path}(1): <module>", at, 1) for at, path in enumerate(paths)]
    opened = gpuwhy.open(kineto.write(tmp_path / "t.json", events + kineto.training()), source=inside)
    data = b"".join(opened._page_data(None))
    assert (b"hunter2" in data, b'"pass"' in data) == (False, True)


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("latin-1", "\r")]
)
def test_sources_as_editors_save_them(tmp_path, encoding, newline):
    (tmp_path / "a.cu").write_text(CUDA + "// café", encoding, newline=newline)
    assert SourceTree([], [tmp_path]).text("a.cu") == CUDA + "// café"
