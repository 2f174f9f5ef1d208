import pytest

from gpuwhy.model import units
from gpuwhy.model.cuda import CallKind, api_name, call_kind


@pytest.mark.parametrize(
    ("ns", "text"),
    [
        (None, "unknown"),
        (0, "0 ns"),
        (999, "999 ns"),
        (999_700, "1.00 ms"),
        (25_400_000, "25.4 ms"),
        (-1500, "-1.50 µs"),
    ],
)
def test_durations(ns, text):
    assert units.duration(ns) == text


def test_percentages_never_round_to_nothing_or_all():
    assert [units.percent(x) for x in (0, 1e-5, 0.5, 0.99999, 1)] == ["0%", "<0.1%", "50%", ">99.9%", "100%"]


def test_short_kernel_names():
    assert units.short_kernel_name("void at::native::(anonymous namespace)::pool<float>(int)") == "pool"
    assert units.short_kernel_name("void cutlass::Kernel<cutlass_80_gemm>(Params)") == "cutlass_80_gemm"


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("cuMemFree_v2", CallKind.FREE),
        ("cudaFreeAsync", CallKind.POOL),
        ("cudaFreeHost", CallKind.FREE_HOST),
        ("cuMemcpyHtoDAsync_v2", CallKind.COPY_ASYNC),
        ("hipExtModuleLaunchKernel", CallKind.LAUNCH),
        ("cudaThreadSynchronize", CallKind.SYNC_DEVICE),
        ("cudaLaunchHostFunc", CallKind.OTHER),
    ],
)
def test_call_kinds(name, kind):
    assert call_kind(api_name(name)) == kind
