import shutil
import socket

from gpuwhy.simulate.detector import detector
from tests.support.optional import need, package

# Clicks the first finding and every tab, and returns what was selected and drawn, and any error.
_TOUR = """
const done = arguments[0], errors = [], frame = () => new Promise(requestAnimationFrame);
window.addEventListener("error", (event) => errors.push(event.message));
(async () => {
    while (!document.querySelector("canvas[data-drawn]")) await frame();
    document.querySelector(".finding h3 button").click();
    const filled = [];
    for (let at = 0; at < document.querySelectorAll("[role=tab]").length; at++) {
        document.querySelectorAll("[role=tab]")[at].click();
        await frame();
        await frame();
        filled.push(document.querySelector("[role=tabpanel]").innerText.length > 0);
    }
    const canvas = document.querySelector("canvas[data-drawn]");
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    const colours = new Set(new Uint32Array(pixels.buffer)).size;
    done({errors, filled, colours, selected: document.querySelector(".event-name").title});
})();
"""


def test_firefox_draws_and_selects_as_chromium_does(show, capture, tmp_path):
    path = need(shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox")
    package("marionette_driver")
    from marionette_driver.marionette import Marionette

    viewer = show(capture(detector()))
    viewer.panel.locator(".finding h3 button").first.click()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    firefox = Marionette(bin=path, port=port, headless=True, gecko_log=str(tmp_path / "log"))
    try:
        firefox.start_session()
        firefox.navigate(viewer.page.url.partition("#")[0])
        seen = firefox.execute_async_script(_TOUR, sandbox=None)
    finally:
        firefox.cleanup()
    assert (seen["errors"], seen["selected"]) == ([], viewer.selected)
    assert seen["filled"] == [True] * len(viewer.tabs()) and seen["colours"] > 20
