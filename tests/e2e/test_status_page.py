"""The status page, in headless Chromium, on a real worker."""

import signal

import awkward
import pytest
from api import LOOPBACK, Api, serve
from browser import ENTER, Browser
from sinks import FaultySink
from test_status_causes import serve_neglected
from worker import connector

from simulator import wait_until

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def shared_browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def page(shared_browser, site):
    """Leaves the page before the site's worker goes. Only failed requests may be in the console."""
    shared_browser.emulate(1200, "light")
    yield shared_browser
    shared_browser.open("about:blank")
    assert [entry for entry in shared_browser.console() if entry["source"] != "network"] == []


def test_idle_stuck_and_failed_look_different_and_names_stay_text(site, page):
    simulator = site.simulate(script=awkward.script())
    stall = site.directory / "stall"
    stall.touch()
    sinks = {
        awkward.CONNECTOR: FaultySink(site.directory, awkward.SINK, stall_while=stall),
        "quiet": FaultySink(site.directory, "quiet"),
        "refused": FaultySink(site.directory, "refusing", refuse_table=awkward.TABLE),
    }
    source = {"start": simulator.origin, "silence_timeout": "500ms"}
    connectors = [connector(simulator, sink, name=name, **source) for name, sink in sinks.items()]
    site.configure_all(connectors, listen=LOOPBACK, name="<u>worker</u>")
    url = Api(site.run()).url
    page.open(url + "/ui")

    page.wait_for(".activity", ["failed", "stuck", "idle"])
    _, stuck, idle = page.style(".connector", "border-left-color")
    assert stuck != idle
    assert page.texts(".name") == ["refused", awkward.CONNECTOR, "quiet"]
    assert page.texts("#summary li") == ["1 failed", "1 stuck", "1 idle"]
    assert "<u>worker</u>" in page.texts("#worker")[0]
    error, holder = page.texts(".problems > *")
    assert awkward.SINK in holder
    assert page.texts('.sinks td[data-tone="bad"]') == [awkward.SINK]
    assert '<script>alert("table")</script>' in error
    assert "`spanline connectors restart refused`" in page.texts(".advice")[0]
    page.type(".connector:nth-child(3) .partitions", ENTER)
    assert page.texts(".slowest td:first-child") == [awkward.TOKEN]
    assert page.evaluate("document.querySelectorAll('body :is(img, script, b, i, u)').length") == 0

    light = page.style("body", "background-color")
    page.emulate(340, "dark")
    assert page.style("body", "background-color") != light
    assert page.evaluate("document.body.scrollWidth <= document.documentElement.clientWidth")

    stall.unlink()
    page.wait_for(".activity", ["failed", "idle", "idle"])
    assert page.texts(".problems > *") == [error]
    assert page.texts(".slowest td:first-child") == [awkward.TOKEN], "a refresh closed the section"
    loaded = page.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)")
    assert all(address.startswith(url + "/") for address in loaded)
    assert page.console() == []


def test_the_figures_are_the_workers_and_are_marked_old_while_it_is_away(site, lake, page):
    simulator = site.simulate(backlog=1000, rate=200, live_changes=234, retention="2d")
    worker = site.start(simulator, lake, worker={"listen": LOOPBACK})
    url = Api(worker).url
    page.open(url + "/ui")
    page.wait_for(".sinks td:nth-child(5)", ["1,234"])
    page.wait_for(".changes", ["1,234"])
    assert page.texts(".retention") == ["1 d 23 h"]
    assert page.texts(".sinks td")[:3] == ["lake", "file", "exactly-once"]
    for chart in ".lag", ".rate":
        box = f"document.querySelector('{chart} .line').getBBox()"
        wait_until(lambda box=box: page.evaluate(f"{box}.width * {box}.height"), f"a {chart} line")
    assert page.texts("#outage") == []

    worker.stop()
    (notice,) = page.wait_for("#outage")
    assert "cannot be reached" in notice and "figures below are from" in notice
    assert page.style("main", "filter") == ["grayscale(1)"]

    listen = url.removeprefix("http://")
    site.start(simulator, FaultySink(site.directory, "new"), name="next", worker={"listen": listen})
    page.wait_for(".name", ["next"])
    assert page.texts("#outage") == []
    assert page.style("main", "filter") == ["none"]


TOKEN = {"token": "correct-horse-battery"}
PASSWORD = {"user": "op", "password": "größe:1"}


@pytest.mark.parametrize(
    ("api", "given"),
    [(TOKEN, TOKEN), (PASSWORD, PASSWORD), (TOKEN | PASSWORD, PASSWORD)],
    ids=["token", "password", "both"],
)
def test_the_page_asks_for_credentials_and_keeps_them_through_a_reload(
    site, lake, page, api, given
):
    url = serve(site, [connector(site.simulate(backlog=10), lake)], api=api).url
    page.open(url + "/")
    page.wait_for("#sign-in")
    assert page.texts(".name, #refusal, #outage") == []
    assert sorted(page.texts("#sign-in code")) == sorted(f"api.{name}" for name in api)

    def sign_in(credentials):
        for name, text in credentials.items():
            page.type(f"#{name}", text)
        page.click("#sign-in button")

    sign_in(dict.fromkeys(given, "mistyped"))
    page.wait_for("#refusal")
    sign_in(given)
    page.wait_for(".name", ["bank"])
    assert page.evaluate("location.href") == url + "/"

    page.open(url + "/ui")
    page.wait_for(".name", ["bank"])
    assert page.texts("#sign-in") == []


def test_concerns_are_coloured_and_counted_and_a_failed_reload_is_shown(site, page):
    api = serve_neglected(site)
    page.open(api.url + "/ui")
    counts = ["1 past retention", "2 far behind", "1 with dead letters", "2 paused", "2 idle"]
    page.wait_for("#summary li", counts)
    assert page.texts(".name") == ["expired", "old", "refusing", "well"]
    tones = page.evaluate("[...document.querySelectorAll('.activity')].map(e => e.dataset.tone)")
    assert tones == ["bad", "warn", "warn", "calm"]
    assert page.texts('.row-retention[data-tone="bad"]') == ["none"]

    text = site.config.read_text()
    site.config.write_text("worker = {")
    api.worker.process.send_signal(signal.SIGHUP)
    (notice,) = page.wait_for("#reloads p")
    assert "spanline.conf:1" in notice and "SIGHUP" in notice
    site.config.write_text(text)
    api.worker.process.send_signal(signal.SIGHUP)
    page.wait_for("#reloads p", [])


def test_of_thirty_connectors_the_failed_one_is_on_a_phones_first_screen(site, page):
    simulator = site.simulate(backlog=10, partitions=1)
    names = [f"shard-{number:02}" for number in range(30)]
    connectors = [connector(simulator, FaultySink(site.directory, n), name=n) for n in names]
    connectors[-1]["source"]["stream"] = "Absent"
    page.emulate(360, "light", height=640)
    page.open(serve(site, connectors).url + "/ui")
    page.wait_for("#summary li", ["1 failed", "29 idle"])
    assert page.texts(".name") == [names[-1], *names[:-1]]
    assert page.evaluate("document.querySelector('.problems').getBoundingClientRect().bottom") < 320
    assert page.evaluate("document.body.scrollHeight") < 3 * 640
    assert page.evaluate("document.body.scrollWidth <= document.documentElement.clientWidth")

    page.click('#summary [value="failed"]')
    assert page.texts(".name") == [names[-1]]
    page.click('#summary [value="failed"]')
    page.type("#filter", "ARD-1")
    assert page.texts(".name") == names[10:20]
    page.type("#filter", "7")
    page.click(".connector:not([hidden]) .name")
    page.wait_for(".sinks td:first-child", ["shard-17"])
    page.type("#filter", "x")
    assert page.texts(".name") == [] and page.texts("#no-match")
