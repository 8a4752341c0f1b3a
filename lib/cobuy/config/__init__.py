"""Settings: one strict model, filled from a TOML file and `KEY=VALUE` overrides."""

import difflib
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import tomli_w
from pydantic import BaseModel, Field, ValidationError
from pydantic.fields import FieldInfo

from cobuy.config.analysis import AnalysisSettings
from cobuy.config.gnn import Gnn
from cobuy.config.inputs import InputSettings
from cobuy.config.modeling import (
    EngineSettings,
    EvaluateSettings,
    GraphSettings,
    ModelSettings,
    RecommendSettings,
    SimilaritySettings,
)
from cobuy.config.placements import PlacementName, PlacementSettings
from cobuy.config.production import ProductionSettings
from cobuy.config.rules import RuleSettings
from cobuy.errors import CobuyError

M = TypeVar("M", bound=BaseModel)


class Settings(AnalysisSettings, ProductionSettings, InputSettings):
    graph: GraphSettings = GraphSettings()
    model: ModelSettings = ModelSettings()
    similarity: SimilaritySettings = SimilaritySettings()
    gnn: Gnn = Gnn()
    recommend: RecommendSettings = RecommendSettings()
    rules: RuleSettings = RuleSettings()
    placements: dict[PlacementName, PlacementSettings] = Field(default={})
    """[Named lists](placements.md), each with its own `k`, `exclude` and `rules`."""
    evaluate: EvaluateSettings = EvaluateSettings()
    engine: EngineSettings = EngineSettings()

    def changed(self, values: Mapping[str, Any]) -> "Settings":
        """These settings, with new values for dotted keys such as `recommend.k`."""
        tree = self.model_dump(mode="json")
        for key, value in values.items():
            _place(tree, key, value)
        return _validate(tree, Settings)

    def denying(self, selectors: Iterable[str]) -> "Settings":
        return self.changed({"rules.deny": list(dict.fromkeys([*self.rules.deny, *selectors]))})


def load_settings(
    config: str | Path | None = None, overrides: Iterable[str] = (), base: Settings | None = None
) -> Settings:
    """The defaults (or `base`), then a TOML file, then `KEY=VALUE` overrides."""
    settings = base or Settings()
    if config:
        settings = settings.changed(_read_toml(Path(config)))
    return settings.changed(dict(_parse_override(text) for text in overrides))


def fields(model: type[BaseModel] = Settings, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every setting, by its dotted key."""
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from fields(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name, field


def differences(one: Settings, other: Settings) -> list[str]:
    """The keys of the settings that differ."""
    return [key for key, _ in fields() if attrgetter(key)(one) != attrgetter(key)(other)]


def as_toml(settings: Settings) -> str:
    """A file that `load_settings` reads back as these settings. It names the model, and what is not default."""
    tree = settings.model_dump(mode="json", exclude_defaults=True, exclude_none=True)
    return tomli_w.dumps(tree | {"model": {"name": settings.model.name} | tree.get("model", {})})


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        tree = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise CobuyError(f"Cannot read the settings in {path}: {error}") from error
    values: dict[str, Any] = {}
    for section, body in tree.items():
        values |= (
            {f"{section}.{k}": v for k, v in body.items()} if isinstance(body, dict) else {section: body}
        )
    return values


def _parse_override(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise CobuyError(f"--set takes KEY=VALUE, as in --set recommend.k=10, but got {text}.")
    key = key.strip()
    # Scalars stay text for pydantic to convert, so that a column named 007 or true keeps its name.
    if value.startswith(("[", "{", '"')):
        with suppress(tomllib.TOMLDecodeError):
            return key, tomllib.loads(f"value = {value}")["value"]
    section, _, inner = key.partition(".")
    field = (
        dict(fields(PlacementSettings)).get(inner.partition(".")[2])
        if section == "placements"
        else dict(fields()).get(key)
    )
    if field and "list[" in str(field.annotation) and "dict[" not in str(field.annotation):
        return key, [part.strip() for part in value.split(",") if part.strip()]
    return key, value


def _place(tree: dict[str, Any], key: str, value: Any, model: type[BaseModel] = Settings) -> None:
    section, *inner = key.split(".", 2)
    if section == "placements" and len(inner) == 2:
        given = tree[section].get(inner[0], {})
        tree[section][inner[0]] = _validate(given, PlacementSettings).model_dump(mode="json")
        return _place(tree[section][inner[0]], inner[1], value, PlacementSettings)
    known = [name for name, _ in fields(model)]
    setting = next((name for name in known if key == name or key.startswith(f"{name}.")), None)
    if setting is not None:
        *sections, leaf = setting.split(".")
        for section in sections:
            tree = tree[section]
        if key == setting:
            tree[leaf] = value
            return
        if isinstance(tree[leaf], dict):
            tree[leaf][key.removeprefix(f"{setting}.")] = value
            return
    same_leaf = [name for name in known if name.endswith("." + key.rpartition(".")[2])]
    nearest = difflib.get_close_matches(key, same_leaf or known, n=1, cutoff=0)[0]
    raise CobuyError(f"There is no setting {key}. Did you mean {nearest}?")


def _validate(tree: dict[str, Any], model: type[M]) -> M:
    try:
        return model.model_validate(tree)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise CobuyError(f"The setting {key} cannot be {first['input']!r}. {first['msg']}.") from error
