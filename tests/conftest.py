import csv
import io
import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from samples import TICKETS

from sortal.cli.app import run

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.split("\n") if line]

    def column(self, name="prediction"):
        return [row[name] for row in self.rows]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capfdbinary, monkeypatch):
    """Runs a command in this process, and checks its exit status."""

    def invoke(*arguments, stdin=b"", status=0):
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        capfdbinary.readouterr()
        with pytest.raises(SystemExit) as stop:
            run([str(argument) for argument in arguments])
        out, err = (stream.decode() for stream in capfdbinary.readouterr())
        assert stop.value.code == status, err
        return Result(status, out, err)

    return invoke


@pytest.fixture
def write():
    """Writes text, bytes or CSV rows to a file."""

    def write(name, content):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows(content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def tickets_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tickets")
    with pytest.raises(SystemExit, match="0"):
        run(["train", str(TICKETS), "-o", str(folder)])
    return folder


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    from encoders import tiny

    return tiny(tmp_path_factory.mktemp("encoders") / "tiny-bert")


@pytest.fixture(autouse=True, scope="session")
def on_the_cpu(tmp_path_factory):
    """Recorded scores and exact repeats are promised for the CPU."""
    from huggingface_hub.constants import HF_HOME

    os.environ.update(HF_HOME=HF_HOME, XDG_CACHE_HOME=str(tmp_path_factory.mktemp("cache")))
    os.environ.setdefault("SORTAL_DEVICE", "cpu")


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH, so pages are not tested in a browser")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    """A tab that records its `requests`, and fails the test on any error in the page."""
    tab, errors = browser.new_page(), []
    tab.requests = []
    tab.on("request", lambda request: tab.requests.append(request.url))
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("dialog", lambda dialog: errors.append(dialog.message) or dialog.dismiss())
    yield tab
    tab.close()
    assert not errors
