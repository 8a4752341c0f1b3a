"""A layout: how to recognize an export, and what its fields mean. docs/layouts.md describes the file."""

import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from cobuy.config.section import Section
from cobuy.errors import CobuyError
from cobuy.ingest.layouts import statuses, usual
from cobuy.ingest.layouts.names import listed, named
from cobuy.store.location import Location

Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
_FIELDS = {"log": (*usual.LOG, "part_of"), "catalog": (*usual.CATALOG, "options", "backorder", "tracker")}


class Inherit(Section):
    """Rows that agree in `by` share these columns' values, which only one of them need have."""

    by: Names
    columns: Names


class Join(Section):
    """A file with all the columns in `recognize` has a row for each value of `column`, in its own `key`."""

    recognize: Names
    column: str
    key: str | None = None


class Layout(Section):
    name: str = ""  # empty for a file that is read by the usual names alone
    kind: Literal["log", "catalog"] = "log"
    recognize: tuple[Names, ...] = ()
    columns: dict[str, Names] = Field(default={})
    features: Names | None = None
    separators: dict[str, str] = Field(default={})
    missing: Names = ()
    guests: Names = ()
    events: dict[str, str] = Field(default={})
    without_items: Names = ()
    statuses: dict[str, str] = Field(default={})
    inherit: Inherit | None = None
    joins: tuple[Join, ...] = ()
    other_files: Names = ()

    @model_validator(mode="after")
    def _known_words(self) -> Self:
        meanings = statuses.OF_ORDERS if self.kind == "log" else statuses.OF_PRODUCTS
        for used, known in ((self.columns, _FIELDS[self.kind]), (self.statuses.values(), meanings)):
            if unknown := [word for word in used if word not in known]:
                raise ValueError(f"{unknown[0]} is none of {listed(known)}")
        return self

    def fits(self, names: Sequence[str]) -> bool:
        return any(has_all(marks, names) for marks in self.recognize)


def has_all(marks: Sequence[str], names: Sequence[str]) -> bool:
    return all(named(mark, names) for mark in marks)


@cache
def known_layouts() -> dict[str, Layout]:
    found = sorted((file for file in files(__package__).iterdir() if file.name.endswith(".toml")), key=str)
    return {file.name.removesuffix(".toml"): _parsed(file.name, file.read_bytes()) for file in found}


def own_layout(path: str) -> Layout:
    """A user's file, which is named after its path unless it says otherwise."""
    location = Location.of(path)
    try:
        with location.fs.open_input_stream(location.path) as stream:
            return _parsed(path, stream.read())
    except OSError as error:
        raise CobuyError(
            f"Cannot read the layout {path}. Name a TOML file, none, or one of {listed(list(known_layouts()))}."
        ) from error


def _parsed(name: str, content: bytes) -> Layout:
    try:
        return Layout.model_validate({"name": name} | tomllib.loads(content.decode("utf-8-sig")))
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"])) or "its words"
        raise CobuyError(f"The layout {name} has a fault in {key}. {first['msg']}.") from error
    except ValueError as error:
        raise CobuyError(f"Cannot read the layout {name}: {error}") from error
