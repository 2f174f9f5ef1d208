"""The calls of the system in which a server waits for its requests, and the names of its threads."""

import re

from gpuwhy.model.meaning import SocketCall

_CALLS = {
    **dict.fromkeys(("accept", "accept4"), SocketCall.ACCEPT),
    **dict.fromkeys(("epoll_wait", "epoll_pwait", "epoll_pwait2"), SocketCall.EVENT_LOOP),
    **dict.fromkeys(("recv", "recvfrom"), SocketCall.RECEIVE),
    **dict.fromkeys(("poll", "ppoll", "select", "pselect"), SocketCall.POLL),
}


def is_server_thread(name: str) -> bool:
    """The tasks of uvicorn and aiohttp, and the threads of Python's socketserver."""
    return (
        re.search(r"^task (Server\.serve|RequestHandler\.start)|\(process_request_thread\)", name) is not None
    )


def calls_among(names: list[str]) -> dict[int, SocketCall]:
    return {at: _CALLS[name] for at, name in enumerate(names) if name in _CALLS}
