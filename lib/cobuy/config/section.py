"""The base of every group of settings."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        # Ids and column names are text even where they look like numbers.
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )
