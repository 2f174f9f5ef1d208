"""Faults of PyTorch programs. Without a GPU they run small, on the CPU."""

import math
import time

import torch
from harness import Step, main
from torch.nn import functional

HAS_GPU = torch.cuda.is_available()
DEVICE, SIZE = ("cuda", 4096) if HAS_GPU else ("cpu", 64)
HALF = torch.float16 if HAS_GPU else torch.float32


def random(*shape: int, dtype: torch.dtype = HALF) -> torch.Tensor:
    return torch.randn(*shape, device=DEVICE, dtype=dtype)


class SlowFiles(torch.utils.data.Dataset):
    def __len__(self) -> int:
        return 10_000

    def __getitem__(self, _: int) -> torch.Tensor:
        time.sleep(0.002)
        return torch.zeros(SIZE)


def input_bound(fixed: bool) -> Step:
    batches, weights = (
        iter(torch.utils.data.DataLoader(SlowFiles(), 8, num_workers=4 * fixed)),
        random(SIZE, SIZE),
    )
    return lambda: (next(batches).to(DEVICE, HALF) @ weights, [weights @ weights for _ in range(20)])


def full_precision(fixed: bool) -> Step:
    weights = random(SIZE, SIZE, dtype=HALF if fixed else torch.float32)
    return lambda: weights @ weights @ weights @ weights


def slow_matmul(fixed: bool) -> Step:
    weights = random(*[2 * SIZE + (8 if fixed else 1)] * 2)
    return lambda: weights @ weights


def unfused_attention(fixed: bool) -> Step:
    query, key, value = (random(4, 16, SIZE // 2, 64) for _ in range(3))
    if fixed:
        return lambda: functional.scaled_dot_product_attention(query, key, value)
    return lambda: (query @ key.transpose(2, 3) / 8).softmax(-1) @ value


def unfused_elementwise(fixed: bool) -> Step:
    data = random(4 * SIZE, 4 * SIZE)
    if fixed:
        return lambda: functional.gelu(data, approximate="tanh")
    return lambda: 0.5 * data * (1 + torch.tanh(math.sqrt(2 / math.pi) * (data + 0.044715 * data**3)))


def growing_input(fixed: bool) -> Step:
    """A stack of layers that is given all tokens so far, or with a cache the newest."""
    tokens, weights = random(SIZE, SIZE), [random(SIZE, SIZE) / SIZE for _ in range(12)]
    keys, lengths = random(1, SIZE // 64, SIZE, 64), iter(range(SIZE // 2, SIZE))

    def generate() -> None:
        length = next(lengths)
        state, seen = tokens[length - 1 if fixed else 0 : length], keys[:, :, :length]
        for each in weights:
            heads = (state @ each).view(1, len(state), -1, 64).transpose(1, 2)
            attended = functional.scaled_dot_product_attention(heads, seen, seen)
            state = state + functional.silu(attended.transpose(1, 2).reshape(state.shape) @ each)

    return generate


def autotuning(fixed: bool) -> Step:
    """With `benchmark`, cuDNN tries its algorithms on each new shape, which a short run never wins back."""
    torch.backends.cudnn.benchmark = not fixed
    images = [random(8, SIZE // 32, side, side) for side in range(24, 88, 8)]
    weights = random(SIZE // 32, SIZE // 32, 3, 3)
    return lambda: [functional.conv2d(each, weights) for each in images]


def torch_compilation(_: bool) -> Step:
    """The fix is a second process, which finds the compiled code cached."""
    data = random(SIZE, SIZE)
    compiled = torch.compile(lambda x: (x.sin() * x).softmax(-1), backend="inductor" if HAS_GPU else "eager")
    return lambda: compiled(data)


if __name__ == "__main__":
    faults = [input_bound, full_precision, slow_matmul, unfused_attention, unfused_elementwise, growing_input]
    faults += [autotuning, torch_compilation]
    main(
        {each.__name__.replace("_", "-"): each for each in faults}, torch.cuda.synchronize if HAS_GPU else int
    )
