"""Our counts from recorded shapes, beside PyTorch's own counter, on real traces from the CPU."""

import pytest

import gpuwhy
from tests.support.optional import package


def models(nn):
    return {
        "mlp": (nn.Sequential(nn.Linear(64, 48), nn.ReLU(), nn.Linear(48, 10, bias=False)), (3, 7, 64)),
        "convolutions": (
            nn.Sequential(
                nn.Conv2d(3, 8, 3, 2, 1),
                nn.Conv2d(8, 6, (3, 5), dilation=2),
                nn.ConvTranspose2d(6, 4, 4, 2, 1),
            ),
            (2, 3, 33, 40),
        ),
        "sound": (nn.Conv1d(4, 6, 5, stride=3), (2, 4, 100)),
        "transformer": (nn.TransformerEncoderLayer(32, 4, 80, dropout=0.1, batch_first=True), (2, 11, 32)),
    }


@pytest.mark.parametrize("name", ["mlp", "convolutions", "sound", "transformer"])
def test_the_flop_of_a_training_step(tmp_path, name):
    package("torch")
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    model, shape = models(torch.nn)[name]
    data = torch.randn(shape)
    with FlopCounterMode(display=False) as counter:
        model(data).sum().backward()
    with torch.profiler.profile(record_shapes=True) as profile:
        model(data).sum().backward()
    profile.export_chrome_trace(str(tmp_path / "trace.json"))
    operators = gpuwhy.open(tmp_path / "trace.json").report().to_dict()["operators"]
    assert sum(each["flops"] for each in operators) == counter.get_total_flops() > 0
