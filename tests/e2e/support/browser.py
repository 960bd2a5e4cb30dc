"""Drives headless Chromium through chromedriver, by the WebDriver protocol."""

import contextlib
import http.client
import json
import os
import re
import shutil

from worker import Worker, environment

from simulator import TIMEOUT_SECONDS, wait_until

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    # These keep it off the network.
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
ENTER = "\ue007"


def _program(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH; tests/run.sh installs it"
    return path


class Browser(contextlib.ExitStack):
    """One tab, which a `with` block closes."""

    def __init__(self, directory):
        super().__init__()
        flags = [*_FLAGS, f"--user-data-dir={directory}/profile"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")  # Chromium has no sandbox for root.
        capabilities = {
            "goog:chromeOptions": {"binary": _program("chromium"), "args": flags},
            "goog:loggingPrefs": {"browser": "ALL"},
        }
        with contextlib.ExitStack() as opened:
            command = [_program("chromedriver"), "--port=0"]
            driver = Worker(directory / "driver", command, environment(HOME=directory))
            opened.callback(driver.close)
            self._port = driver.wait_until(lambda: _port_in(driver.output), "chromedriver's port")
            self._session = "/session"
            session = self.call("", capabilities={"alwaysMatch": capabilities})
            self._session += "/" + session["sessionId"]
            opened.callback(self.call, "", "DELETE")
            self.push(opened.pop_all())

    def call(self, path, method="POST", **body):
        connection = http.client.HTTPConnection("127.0.0.1", self._port, TIMEOUT_SECONDS)
        with contextlib.closing(connection):
            connection.request(method, self._session + path, json.dumps(body))
            reply = connection.getresponse()
            value = json.load(reply)["value"]
        assert reply.status == 200, value
        return value

    def open(self, url):
        self.call("/url", url=url)

    def evaluate(self, expression, *arguments):
        return self.call("/execute/sync", script=f"return {expression}", args=arguments)

    def texts(self, selector):
        """The text of each visible element that matches."""
        visible = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        return self.evaluate(f"{visible}.map(e => e.textContent)", selector)

    def wait_for(self, selector, texts=None):
        """Waits until the visible matches have these texts, or until there is one."""

        def found():
            shown = self.texts(selector)
            return [shown] if (shown if texts is None else shown == texts) else None

        return wait_until(found, f"{selector} to show {texts or 'anything'}")[0]

    def style(self, selector, name):
        """A computed property of each element that matches."""
        styles = "[...document.querySelectorAll(arguments[0])].map(e => getComputedStyle(e))"
        return self.evaluate(f"{styles}.map(s => s.getPropertyValue(arguments[1]))", selector, name)

    def _element(self, selector):
        (element,) = self.call("/element", using="css selector", value=selector).values()
        return f"/element/{element}"

    def type(self, selector, keys):
        self.call(self._element(selector) + "/value", text=keys)

    def click(self, selector):
        self.call(self._element(selector) + "/click")

    def emulate(self, width, scheme, height=800):
        """Sets the screen's size, and whether the user prefers "light" or "dark"."""
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.call("/goog/cdp/execute", cmd="Emulation.setDeviceMetricsOverride", params=screen)
        self.call("/goog/cdp/execute", cmd="Emulation.setEmulatedMedia", params=media)

    def console(self):
        """What the console got since the last call, policy violations included."""
        return self.call("/se/log", type="browser")


def _port_in(output):
    found = re.search(r"successfully on port (\d+)\.", output)
    return found and int(found[1])
