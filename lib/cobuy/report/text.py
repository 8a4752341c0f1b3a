"""A shop's own text on the page: never markup, and never able to reorder the words around it."""

import html
import re
from datetime import timedelta

from markupsafe import Markup

from cobuy.query.answer import counted
from cobuy.query.render import printable

# Exports in Hebrew and Arabic are full of these. Isolating the text does their job.
_DIRECTION_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")
_LABEL_SEPARATORS = re.compile("(: |; )")
_ISOLATE, _END_ISOLATE = "\u2068", "\u2069"
_DAYS = {"year": 365.25, "month": 30.44, "day": 1, "hour": 1 / 24}


def plain(text: str, longest: int = 200) -> str:
    """One printable line, of bounded length."""
    line = printable(" ".join(_DIRECTION_CONTROLS.sub("", text).split()))
    return line if len(line) <= longest else f"{line[: longest - 1]}…"


def isolated(text: str) -> Markup:
    """HTML that runs in the text's own direction."""
    return Markup("<bdi>{}</bdi>").format(plain(text))


def group_label(label: str) -> Markup:
    """Each part is isolated, or right-to-left titles would swap places."""
    parts = _LABEL_SEPARATORS.split(label)
    return Markup().join(part if place % 2 else isolated(part) for place, part in enumerate(parts))


def for_plotly(text: str, longest: int = 44) -> str:
    """Plotly draws tags and links in any label, unless they are escaped."""
    return f"{_ISOLATE}{html.escape(plain(text, longest), quote=False)}{_END_ISOLATE}"


def duration(span: timedelta) -> str:
    """In the largest unit of which it has two."""
    days = span / timedelta(days=1)
    unit = next((unit for unit, length in _DAYS.items() if days >= 2 * length), None)
    return counted(int(days / _DAYS[unit]), unit) if unit else "under 2 hours"


def percent(share: float) -> str:
    """Rounding never makes some into none, or most into all."""
    if 0 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"
