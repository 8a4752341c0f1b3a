"""Settings for checking and publishing a run."""

from datetime import date

from pydantic import Field, NonNegativeInt

from cobuy.config.section import Section


class GateSettings(Section):
    grace_days: NonNegativeInt = 0
    """With `--as-of`, how many trading days the export may lag, beyond the closures that the log shows."""
    closed_dates: list[date] = Field(default=[])
    """Days on which few events or none are expected, such as a holiday that the log has not seen yet."""
    min_volume: float = Field(default=0.15, ge=0, le=1)
    """With `--as-of`, the least share of a quiet day's events that the latest day must have."""
    min_users: float = Field(default=0.5, ge=0, le=1)
    """The least share of the last good run's users that must get a list. 0 turns a gate like this off."""
    min_coverage: float = Field(default=0.5, ge=0, le=1)
    """The least share of the last good run's number of listed items."""
    min_catalog: float = Field(default=0.5, ge=0, le=1)
    """The least share of the last good run's catalog: of its items, titles, stock values and features."""
    min_accuracy_vs_popular: float = Field(default=0.8, ge=0, le=1)
    """The least share of the stronger baseline's NDCG, after allowing for noise."""
    min_accuracy_vs_last: float = Field(default=0.6, ge=0, le=1)
    """The least share of the last good run's NDCG, after allowing for noise."""


class PublishSettings(Section):
    database: str | None = Field(default=None, pattern=r"^\w+(\.\w+)?$")
    """A database in Spark's catalog, as `name` or `catalog.name`, in which to register the tables."""


class ProductionSettings(Section):
    """The sections that publishing reads. `Settings` inherits them."""

    gates: GateSettings = GateSettings()
    publish: PublishSettings = PublishSettings()
