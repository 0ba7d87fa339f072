"""Self-contained HTML pages. Values are escaped, and only the page's own script may run."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from sortal.errors import excerpt

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__, "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "percent": lambda share: f"{100 * share:.1f}%",
    "number": lambda value: f"{value:,}",
    "excerpt": excerpt,
}


def render(name: str, **values: Any) -> str:
    script = (files(__name__) / f"{name}.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = _TEMPLATES.get_template(f"{name}.html")
    return page.render(values, script=Markup(script), digest=digest)
