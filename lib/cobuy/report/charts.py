"""Plotly figures as plain data, in the report's style."""

from typing import Any

Figure = dict[str, Any]

ACCENT, MUTED, WARM, FAINT = "#3b5bdb", "#9aa5b8", "#e8890c", "#b4bccb"
PALETTE = (
    *("#3b5bdb", "#e8890c", "#12a37f", "#d6455d", "#8e5bd8", "#1aa3c9"),
    *("#b8a007", "#e066b3", "#6a9f2f", "#9c6644", "#26418f", "#f0765a"),
)
_GOLDEN_ANGLE = 137.5  # hues this far apart never repeat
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
    # In any drag mode, Plotly keeps a swipe from scrolling the page.
    return {"data": traces, "layout": {"template": {"layout": _STYLE}, "dragmode": False, **layout}}


def group_color(group: int) -> str:
    if group <= len(PALETTE):
        return PALETTE[group - 1]
    return f"hsl({group * _GOLDEN_ANGLE % 360:.0f}, 60%, {30 if group % 2 else 68}%)"
