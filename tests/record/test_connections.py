import socket
import subprocess
import sys
from pathlib import Path

import pytest

from gpuwhy_agent.connections import has_accepted

SERVER = """
import socket
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
connection = server.accept()
print(flush=True)
input()
"""


@pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="needs Linux's /proc")
def test_a_listening_socket_counts_once_it_has_a_connection():
    with subprocess.Popen(
        [sys.executable, "-c", SERVER], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as server:
        port = int(server.stdout.readline())
        while_listening = has_accepted(server.pid)
        with socket.create_connection(("127.0.0.1", port)):
            server.stdout.readline()
            once_connected = has_accepted(server.pid)
        server.communicate(b"\n")
    assert (while_listening, once_connected) == (False, True)
