"""Chromium and Firefox behind the few calls that the tests need."""

import shutil
import socket
import warnings

import pytest

#: Runs a function of the test in the page, which may use these short names.
_CALL = """async (args) => {
    const one = (selector, root = document) => root.querySelector(selector);
    const all = (selector, root = document) => Array.from(root.querySelectorAll(selector));
    const set = (field, value) => {
        field[field.type === "checkbox" ? "checked" : "value"] = value;
        field.dispatchEvent(new Event("input", { bubbles: true }));
    };
    const rows = (root) => all("tbody tr", root).map((r) => all("td", r).map((c) => c.textContent));
    const listing = (name) => all("details.listing").find((d) => d.dataset.name.endsWith(name));
    const pause = () => new Promise((resolve) => setTimeout(resolve, 50));
    const until = async (condition) => { while (!condition()) await pause(); };
    const saved = (button) => new Promise((resolve) => {
        window.download = (blob, name, extension) => resolve([blob, name + "." + extension]);
        button.click();
    });
    return (SOURCE)(...args);
}"""


class Chromium:
    """A page that must log no error and ask for nothing."""

    def __init__(self, page):
        self.page, self.trouble = page, []
        page.on("console", lambda message: self.trouble.append(message.text))
        page.on("pageerror", lambda error: self.trouble.append(error))
        page.on("request", self._asked)

    def _asked(self, request):
        if not (request.url.startswith("data:") or request.is_navigation_request()):
            self.trouble.append(request.url)

    def open(self, path, width=1366):
        self.page.set_viewport_size({"width": width, "height": 800})
        self.page.goto(path.as_uri())

    def back(self):
        self.page.go_back()

    def run(self, function, *args):
        result = self.page.evaluate(_CALL.replace("SOURCE", function), list(args))
        assert self.trouble == []
        return result


class Firefox:
    def __init__(self, marionette):
        self.marionette = marionette

    def open(self, path, width=1366):
        self.marionette.set_window_rect(width=width, height=900)
        self.marionette.navigate(path.as_uri())

    def back(self):
        self.marionette.go_back()

    def run(self, function, *args):
        script = f"return ({_CALL.replace('SOURCE', function)})(arguments[0]);"
        return self.marionette.execute_script(script, [list(args)], sandbox=None)


def _program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    return found or pytest.skip(f"{names[0]} is not installed")


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    program = _program("chromium")
    with sync_playwright() as playwright:
        yield Chromium(playwright.chromium.launch(executable_path=program).new_page())


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'telnetlib' is deprecated")  # for Android emulators
        from marionette_driver.marionette import Marionette

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    log = tmp_path_factory.mktemp("firefox") / "log"
    program = _program("firefox-esr", "firefox")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ResourceWarning)  # of sockets with which it waits
        marionette = Marionette(bin=program, port=port, headless=True, gecko_log=str(log))
        marionette.start_session()
    yield Firefox(marionette)
    marionette.quit(in_app=False)
    marionette.cleanup()


@pytest.fixture(params=["chromium", "firefox"])
def browser(request):
    return request.getfixturevalue(request.param)
