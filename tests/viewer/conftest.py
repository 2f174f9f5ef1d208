import itertools
import os
import shutil
from functools import partial

import pytest

from gpuwhy.viewer import server
from tests.support.optional import need
from tests.support.page import Viewer


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    names = [os.environ.get("GPUWHY_TEST_BROWSER", "chromium"), "chromium-browser", "google-chrome"]
    path = need(next(filter(None, map(shutil.which, names)), None), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, tmp_path):
    """Open a capture in the viewer. The test fails on a console error, or a request to anywhere else."""
    context, problems, servers = browser.new_context(viewport={"width": 1440, "height": 900}), [], []
    numbers = itertools.count()

    def open_page(capture, state="", served=False, against=None, window="all"):
        if served or window != "all":
            servers.append(
                server.start(
                    capture._page_data(against, window),
                    predict=capture._predictor(against),
                    of_window=partial(capture._page_data, None),
                )
            )
            url, home = servers[-1].url, servers[-1].url.split("?")[0]
        else:
            capture.view(path := tmp_path / f"page{next(numbers)}.html", against=against)
            url = home = path.as_uri()
        page = context.new_page()
        page.set_default_timeout(20_000)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on(
            "request", lambda request: request.url.startswith((home, "data:")) or problems.append(request.url)
        )
        page.goto(f"{url}#{state}")
        return Viewer(page)

    yield open_page
    context.close()
    for each in servers:
        each.shutdown()
        each.server_close()
    assert problems == []
