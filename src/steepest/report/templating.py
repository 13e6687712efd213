"""Filling the HTML templates. Whatever is not already markup is escaped."""

import functools
import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup, escape

from steepest.report.text import safe

_LONG_WORD = 12  # Only longer ones may break inside a table
_FLAG = re.compile(r"(?<![^\s(])--[a-z][a-z-]{0,14}\b( \d\b)?")
_RANGE = re.compile(r"\([-\d.,%]{1,12} to [-\d.,%]{1,12}\)")


def fill(template: str, **values: Any) -> str:
    """Fill a template. `frame.html` needs a `title`, a list of facts `about` it, and `sections`."""
    return _template(template).render(values)


@functools.cache
def _template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader("steepest.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else safe(value),
    )
    environment.filters["with_flags"] = _with_flags
    environment.filters["with_detail"] = _with_detail
    environment.tests["long"] = lambda text: any(len(word) > _LONG_WORD for word in text.split())
    return environment.get_template(name)


def _with_detail(text: str) -> Markup:
    """Set a closing parenthesis, such as an action's settings, in smaller type."""
    main, bracket, detail = safe(text).partition(" (")
    if not (bracket and detail.endswith(")")):
        return escape(safe(text))
    return Markup('{} <span class="detail">({}</span>').format(main, detail)


def _with_flags(text: str) -> Markup:
    """Set command-line flags as code, and keep them and short ranges on one line."""
    marked = _FLAG.sub(r"<code>\g<0></code>", str(escape(safe(text))))
    return Markup(_RANGE.sub(r'<span class="whole">\g<0></span>', marked))
