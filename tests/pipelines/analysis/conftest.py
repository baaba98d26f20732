import json
import os
import shutil
import subprocess
from dataclasses import dataclass, field

import pytest

from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.sources.gqa.predictions import read_predictions

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]
PROBLEMS = ("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown")


@pytest.fixture(scope="session")
def run(trained_run):
    return TrainedRun.open(trained_run.folder)


@pytest.fixture(scope="session")
def testdev_path(trained_run):
    return trained_run.sample / "gqa" / "questions" / "testdev_balanced_questions.json"


@pytest.fixture
def testdev(testdev_path):
    return json.loads(testdev_path.read_text())


@pytest.fixture(scope="session")
def predictions(trained_run):
    return read_predictions(trained_run.folder / "predictions.json")


@dataclass
class Browser:
    """Headless Chromium, spoken to in its DevTools protocol over a pair of pipes."""

    process: subprocess.Popen
    session: str | None = None
    pending: bytes = b""
    events: list = field(default_factory=list)

    def open(self, path):
        """Loads a page. Returns what its console showed, and all that it tried to fetch."""
        self.session, self.events = None, []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)["sessionId"]
        for domain in ("Log", "Network", "Page", "Runtime"):
            self.call(f"{domain}.enable")
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not any(event.get("method") == "Page.loadEventFired" for event in self.events):
            self.receive()
        self.evaluate("0")
        console = [event["params"] for event in self.events if event.get("method") in PROBLEMS]
        urls = [
            e["params"]["request"]["url"] for e in self.events if "request" in e.get("params", ())
        ]
        return console + [url for url in urls if not url.startswith(("data:", path.as_uri()))]

    def evaluate(self, script):
        return self.call("Runtime.evaluate", expression=script, returnByValue=True)["result"][
            "value"
        ]

    def each(self, selector, expression):
        """The expression's value for each element `e` that the selector finds."""
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map(e => {expression})")

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params}
        message |= {"sessionId": self.session} if self.session else {}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (reply := self.receive()):
            pass
        return reply["result"]

    def receive(self):
        while b"\0" not in self.pending:
            data = self.process.stdout.read1()
            assert data, "Chromium has quit"
            self.pending += data
        message, _, self.pending = self.pending.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no chromium on the PATH")
    flags = [*FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []  # it will not start as root otherwise
    # Chromium reads commands from descriptor 3 and answers on 4. It quits when they close.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", chromium, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Browser(process)
        process.terminate()
