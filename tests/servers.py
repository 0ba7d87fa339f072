"""Real servers, each in a process of its own on loopback."""

import re
import subprocess
import sys
from contextlib import contextmanager

import httpx


@contextmanager
def serving(model, *options, before=""):
    """A client with the `process` that it talks to. `before` is Python to run there first."""
    arguments = ["serve", str(model), "--port", "0", *map(str, options)]
    script = f"{before}\nfrom sortal.cli.app import run\nrun({arguments})"
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, text=True) as run:
        try:
            line = run.stderr.readline()
            assert "Serving" in line, line + run.stderr.read()
            url = re.search(r"http\S+", line)[0]
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                client.process, client.url = run, url
                yield client
        finally:
            run.kill()
