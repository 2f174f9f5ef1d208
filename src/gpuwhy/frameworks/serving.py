"""The ranges that vLLM, SGLang and TensorRT-LLM put around each step of a model."""

import re

from gpuwhy.model.meaning import ServingStep, StepKind

# In vLLM's longer form, the tokens of a part follow "sq".
_VLLM = re.compile(
    r"execute_(?:\d+_)?context_(\d{1,9})(?:\((?:sq)?(\d{1,9})\w*\))?_generation_(\d{1,9})(?:\((?:sq)?(\d{1,9}))?"
)
_OLD_VLLM = re.compile(r"execute_new_(\d{1,9})_cached_(\d{1,9})")
_SGLANG = re.compile(r"step\[([A-Z_\d]+)(?: bs=(\d{1,9}))?(?: toks=(\d{1,9}))?")
_TENSORRT_LLM = re.compile(
    r"\[Executor\] _forward_step[ \d]*: (\d{1,9}) ctx reqs, (?:(\d{1,9}) ctx tokens, )?(\d{1,9}) gen reqs"
)
_SGLANG_MODES = {"EXTEND": StepKind.PREFILL, "DECODE": StepKind.DECODE, "MIXED": StepKind.MIXED}


def _batch(
    family: str, new: str, new_tokens: str | None, going: str, going_tokens: str | None
) -> ServingStep:
    """Of so many new requests, and so many under way. Each of those gains one token, unless it says otherwise."""
    if not int(new):
        return ServingStep(family, StepKind.DECODE, int(going_tokens or going))
    tokens = int(new_tokens) + int(going_tokens or going) if new_tokens else None
    return ServingStep(family, StepKind.MIXED if int(going) else StepKind.PREFILL, tokens)


def step(name: str) -> ServingStep | None:
    if found := _VLLM.match(name):
        return _batch("execute_context_N_generation_N", *found.groups())
    if found := _OLD_VLLM.match(name):
        return _batch("execute_new_N_cached_N", found[1], None, found[2], None)
    if found := _TENSORRT_LLM.match(name):
        return _batch("[Executor] _forward_step N", found[1], found[2], found[3], None)
    if found := _SGLANG.match(name):
        kind = _SGLANG_MODES.get(found[1], StepKind.OTHER)
        tokens = found[3] or (found[2] if kind == StepKind.DECODE else None)
        return ServingStep("step[...]", kind, int(tokens) if tokens else None)
    return None
