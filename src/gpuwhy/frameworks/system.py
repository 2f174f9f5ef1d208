"""What calls to the operating system wait for."""

import re

from gpuwhy.model.meaning import WaitReason

_READING = re.compile(r"p?(read|poll|select)|epoll_|recv|fread|fgets")


def wait_reason(call: str) -> WaitReason:
    return WaitReason.DATA if _READING.match(call) else WaitReason.NONE
