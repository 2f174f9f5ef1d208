import http.client
import signal
import subprocess
import sys
import urllib.request

import pytest

from gpuwhy.viewer import server
from tests.support.programs import steady


@pytest.fixture
def serving():
    started = server.start([b"the data"])
    yield started
    started.shutdown()
    started.server_close()


@pytest.mark.parametrize(
    ("path", "host", "status"),
    [
        ("/data?token={}", "127.0.0.1:1", 200),
        ("/?token={}", "localhost", 200),
        ("/data", "127.0.0.1", 403),
        ("/data?token=wrong%C3%A9", "127.0.0.1", 403),
        ("/data?token={}", "rebound.example", 403),
        ("/data?token={}", "127.0.0.1.example:80", 403),
        ("/../pyproject.toml?token={}", "127.0.0.1", 404),
    ],
)
def test_only_the_page_and_its_data_are_served_and_only_with_the_token(serving, path, host, status):
    assert serving.server_address[0] == "127.0.0.1"
    connection = http.client.HTTPConnection(*serving.server_address)
    connection.request("GET", path.format(serving.token), headers={"Host": host})
    response = connection.getresponse()
    assert (response.status, response.read() == b"the data") == (status, status == 200 and "data" in path)
    connection.close()


def test_a_port_in_use_is_a_clear_error(serving, cli, saved):
    done = cli("view", saved(steady()), "--port", serving.server_port)
    assert (done.code, "Cannot serve on port" in done.err) == (2, True)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_command_serves_until_interrupted(saved):
    command = [sys.executable, "-m", "gpuwhy", "view", saved(steady()), "--no-browser"]

    def heed_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=heed_interrupts) as process:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(process.stdout.readline().strip()) as response:
            assert b"<title>gpuwhy" in response.read()
        process.send_signal(signal.SIGINT)
    assert process.returncode == 0
