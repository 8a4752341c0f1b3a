"""Plotly figures as plain data, in the report's style."""

import html
from collections.abc import Mapping
from typing import Any

from cobuy.query.render import printable

Figure = dict[str, Any]

ACCENT, MUTED, WARM, BAD, FAINT = "#3b5bdb", "#9aa5b8", "#e8890c", "#d6455d", "#c9cfdb"
PALETTE = (
    *("#3b5bdb", "#e8890c", "#12a37f", "#d6455d", "#8e5bd8", "#1aa3c9"),
    *("#b8a007", "#e066b3", "#6a9f2f", "#9c6644", "#26418f", "#f0765a"),
)
_AXIS = {
    "gridcolor": "#eceff5",
    "zeroline": False,
    "automargin": True,
    "fixedrange": True,
    "title": {"standoff": 10},
}
_STYLE = {
    "font": {"family": "Inter, system-ui, sans-serif", "size": 12, "color": "#434c5e"},
    "margin": {"l": 8, "r": 16, "t": 8, "b": 8},
    "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
    "hoverlabel": {
        "bgcolor": "#1b2233",
        "bordercolor": "#1b2233",
        "font": {"color": "white"},
        "align": "left",
    },
    "barcornerradius": 3,
    "xaxis": _AXIS,
    "yaxis": _AXIS,
}


def figure(traces: list[dict[str, Any]], **layout: Any) -> Figure:
    return {"data": traces, "layout": {"template": {"layout": _STYLE}, **layout}}


def text(value: str) -> str:
    """Plotly draws tags and links in any label, unless they are escaped."""
    return html.escape(printable(value), quote=False)


def group_color(group: int | None) -> str:
    return PALETTE[group - 1] if group and group <= len(PALETTE) else FAINT


def bars(values: Mapping[str, float], spelling: str, colors: list[str] | str = ACCENT) -> Figure:
    """Labeled horizontal bars, in the given order."""
    trace = {
        "type": "bar",
        "orientation": "h",
        "y": list(map(text, values)),
        "x": list(values.values()),
        "text": list(map(spelling.format, values.values())),
        "textposition": "outside",
        "marker": {"color": colors},
        "hoverinfo": "skip",
    }
    return figure(
        [trace],
        xaxis={"visible": False, "range": [0, 1.2 * max(values.values(), default=1)]},
        yaxis={"type": "category", "autorange": "reversed", "ticklabelstandoff": 8},
        height=24 + 34 * len(values),
        bargap=0.35,
    )


def fate(counts: Mapping[str, int]) -> Figure | None:
    """What became of the rows that the run read, if it read any."""
    if not counts.get("rows_read"):
        return None
    rows = {name: counts[f"rows_{name}"] for name in ("read", "stored", "duplicate")}
    rejected = {
        name.replace("_", ": ", 1).replace("_", " "): count
        for name, count in counts.items()
        if name.startswith("rejected_")
    }
    rejected = rejected or {"rejected": 0}
    return bars(rows | rejected, "{:,}", [MUTED, ACCENT, WARM] + [BAD] * len(rejected))
