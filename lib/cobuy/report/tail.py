"""The long tail of the catalog, and how the lists cover it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cobuy.report import charts
from cobuy.report.charts import Figure

_POINTS = 200


@dataclass(frozen=True)
class LongTail:
    """Two counts for each item, from the most wanted down."""

    demand: NDArray
    listings: NDArray

    @classmethod
    def of(cls, items: pa.Table) -> "LongTail":
        return cls(items["demand"].to_numpy(), items["listings"].to_numpy())

    @property
    def covered(self) -> float:
        return float((self.listings > 0).mean())

    @property
    def head(self) -> tuple[float, float]:
        """The share of demand and of the lists' places that the top fifth of the items has."""
        demand, listings = (
            float(_running_share(each, np.array(0.2))) for each in (self.demand, self.listings)
        )
        return demand, listings

    def curves(self) -> Figure:
        shares = np.linspace(0, 1, _POINTS + 1)
        lines = {"demand": (self.demand, charts.WARM), "places in the lists": (self.listings, charts.ACCENT)}
        traces = [
            {
                "mode": "lines",
                "name": name,
                "x": shares.round(4).tolist(),
                "y": _running_share(counts, shares).round(4).tolist(),
                "line": {"color": color, "width": 2.5},
                "hovertemplate": f"The top %{{x:.1%}} of items<br>have %{{y:.0%}} of the {name}<extra></extra>",
            }
            for name, (counts, color) in lines.items()
        ]
        across = {"tickformat": ".0%", "title": {"text": "items, from the most wanted"}}
        return charts.figure(traces, xaxis=across, yaxis={"tickformat": ".0%"})

    def coverage(self) -> Figure:
        parts = np.array_split(self.listings > 0, min(10, len(self.listings)))
        ends = np.cumsum([len(part) for part in parts])
        trace = {
            "type": "bar",
            "x": [f"to {end:,}" for end in ends],
            "y": [float(part.mean()) for part in parts],
            "marker": {"color": charts.ACCENT},
            "hovertemplate": "%{y:.0%} are in some list<extra></extra>",
        }
        across = {"type": "category", "title": {"text": "items, by rank in demand"}}
        return charts.figure([trace], xaxis=across, yaxis={"tickformat": ".0%", "range": [0, 1.04]})


def _running_share(counts: NDArray, of_items: NDArray) -> NDArray:
    running = np.concatenate([[0], counts.cumsum()]) / max(counts.sum(), 1)
    return np.interp(of_items * len(counts), np.arange(len(running)), running)
