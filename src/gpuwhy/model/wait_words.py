"""What a thread waits for, in the words that findings and pages use."""

from gpuwhy.model.meaning import WaitReason

AWAITED = {
    WaitReason.DATA: "a file, pipe or socket",
    WaitReason.TIMER: "a timer",
    WaitReason.DEVICE: "a device",
    WaitReason.CAMERA: "the camera",
    WaitReason.DECODER: "the hardware decoder",
    WaitReason.ENCODER: "the hardware encoder",
    WaitReason.THREAD: "another thread",
    WaitReason.LOCK: "a lock",
    WaitReason.GIL: "the GIL",
    WaitReason.CORE: "a free core",
    WaitReason.AWAIT: "what it awaits",
    WaitReason.UNKNOWN: "something that was not recorded",
}


def awaited(kind: str) -> str:
    """By a reason's name in the JSON."""
    return AWAITED[WaitReason[kind.upper()]]
