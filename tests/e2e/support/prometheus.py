"""Reads a worker's metrics, and has Debian's Prometheus judge them."""

import json
import re
import subprocess
import urllib.error
import urllib.parse
import urllib.request

from worker import Worker, environment, tool

from simulator import REPOSITORY

_SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def _program(name):
    subprocess.run([REPOSITORY / "tests/services/prometheus/fetch.sh"], check=True)
    return REPOSITORY / "build/prometheus/bin" / name


def promtool(*arguments, **options):
    return tool(_program("promtool"), *arguments, **options)


def _unescape(text):
    return re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], text)


class Scrape:
    """One reply from /metrics."""

    def __init__(self, url):
        with _DIRECT.open(url + "/metrics") as reply:
            self.text = reply.read().decode()
        self.families = set(re.findall(r"^# TYPE (\w+)", self.text, re.MULTILINE))
        lines = [line for line in self.text.split("\n") if line and not line.startswith("#")]
        self.samples = [
            (name, {k: _unescape(v) for k, v in _LABEL.findall(labels or "")}, float(value))
            for name, labels, value in (_SAMPLE.fullmatch(line).groups() for line in lines)
        ]

    def _matching(self, name, wanted):
        return [s[1:] for s in self.samples if s[0] == name and wanted.items() <= s[1].items()]

    def value(self, name, **labels):
        """The one sample that has these labels."""
        ((_, value),) = self._matching(name, labels)
        return value

    def by(self, label, name, **labels):
        """The samples that have these labels, by the value of another."""
        matching = self._matching(name, labels)
        values = {found[label]: value for found, value in matching}
        assert len(values) == len(matching), f"{label} does not tell them apart"
        return values


class Prometheus:
    """A server that scrapes one worker, often, until the site is closed."""

    def __init__(self, site, worker_url):
        target = {"targets": [urllib.parse.urlsplit(worker_url).netloc]}
        job = {"job_name": "spanline", "scrape_interval": "200ms", "static_configs": [target]}
        directory = site.directory / "prometheus"
        config = site.directory / "prometheus.yml"
        config.write_text(json.dumps({"scrape_configs": [job]}))
        command = [
            _program("prometheus"),
            f"--config.file={config}",
            f"--storage.tsdb.path={directory}/data",
            "--web.listen-address=127.0.0.1:0",
            "--scrape.discovery-reload-interval=100ms",
        ]
        self.process = Worker(directory, command, environment())
        site.callback(self.process.close)
        self._address = self.process.wait_for_log(r'"Listening on" address=(\S+)')[1]
        self.process.wait_for_log("Server is ready")

    def query(self, expression):
        """The series that an expression gives now. It must parse."""
        query = urllib.parse.urlencode({"query": expression})
        try:
            with _DIRECT.open(f"http://{self._address}/api/v1/query?{query}") as reply:
                return json.load(reply)["data"]["result"]
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{expression}: {error.read().decode()}") from None
