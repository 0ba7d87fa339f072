"""Encoders that were converted to ONNX once, kept so that later runs need no torch."""

import hashlib
import json
import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sortal import __version__
from sortal.atomic import whole_file

Converted = tuple[dict[str, Any], dict[str, bytes]]  # JSON values, and files by name.
_CONFIG = "sortal.json"


def converted(folder: Path, how: object, convert: Callable[[], Converted]) -> Converted:
    """What `convert` gives, now or when it last ran on this encoder in the way that `how` says."""
    files = sorted((f.name, f.stat().st_size, f.stat().st_mtime) for f in folder.iterdir())
    key = hashlib.sha256(repr((__version__, folder.resolve(), files, how)).encode()).hexdigest()
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = home / "sortal" / f"{key[:16]}.zip"
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
        return json.loads(contents.pop(_CONFIG)), contents
    config, contents = convert()
    # With nowhere to keep it, each process converts it afresh.
    with suppress(OSError), whole_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in {**contents, _CONFIG: json.dumps(config).encode()}.items():
            archive.writestr(name, content)
    return config, contents
