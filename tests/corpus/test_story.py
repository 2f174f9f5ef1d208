import pytest

import gpuwhy
from tests.support.optional import CORPUS, nsys, real, real_report
from tests.support.story import assert_above_the_floor, assert_one_story, assert_savings, assert_story

NOT_READ = ("xml_session.nvvp", "nsys_cut_short.txt")
CAPTURES = [
    each
    for each in sorted(CORPUS.glob("*/*"))
    if each.parent.name != "expected" and each.name not in NOT_READ
]


@pytest.mark.parametrize("path", CAPTURES, ids=lambda path: path.name)
def test_one_story(path):
    if path.suffix == ".nsys-rep":
        nsys()
    capture = gpuwhy.open(path)
    assert_one_story(report := capture.report())
    if report.iterations["phases"]:
        assert_above_the_floor(capture)
        last = capture.report("last").to_dict()
        assert last["bottleneck"] == report.bottleneck
        assert_story(last)


@pytest.mark.parametrize(
    ("name", "kind", "first"),
    [
        ("resnet50_workers4", "gpu", "gpu-bound"),
        ("openacc_v9", "host", "setup-code"),
        ("vllm_decode", "gpu", "gpu-bound"),
        ("googlenet_dla", "accelerator", "accelerator-bound"),
        ("googlenet_gpu", "accelerator", "accelerator-bound"),
    ],
)
def test_the_bottleneck(name, kind, first):
    found = real_report(name)
    assert (found["bottleneck"]["kind"], found["findings"][0]["id"]) == (kind, first)


@pytest.mark.parametrize("name", ["ranks", "dlrm_ranks"])
def test_a_folder_and_its_files_tell_the_same_story(name):
    files, folder = real_report(name), gpuwhy.report_ranks(real(name)[0].parent).to_dict()
    assert_story(folder)
    assert_savings(folder)
    assert [files[key] for key in ("verdict", "bottleneck", "shown_rank")] == [
        folder[key] for key in ("verdict", "bottleneck", "shown_rank")
    ]
    assert [each["late_ns"] for each in files["ranks"]] == [each["late_ns"] for each in folder["ranks"]]
