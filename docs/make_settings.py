"""Writes settings.md from the settings model. Run it after changing a setting."""

import json
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic_core import to_jsonable_python

from cobuy.config import fields

INTRODUCTION = """# Settings

Settings come from the defaults, then a TOML file (`--config`), then `--set KEY=VALUE`. An unknown key is an
error that suggests the nearest one. [conf/](../conf) has commented presets.

```sh
cobuy run --events log.csv --out out --config conf/item.toml --set recommend.k=10 \\
  --set rules.deny=POST,GIFT --set rules.max_per.brand=3 --set 'graph.exclude_items=["FEE-.{1,3}"]'
```

With `--set`, a list is written with commas or as a TOML array, and one entry of a table as `KEY.NAME=VALUE`.
"""


def choices(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in choices(part)]


def page():
    lines, section = [INTRODUCTION.rstrip()], None
    for key, field in fields():
        if section != key.partition(".")[0]:
            section = key.partition(".")[0]
            lines += ["", f"## {section}", "", "| setting | default | meaning |", "|---|---|---|"]
        default = "" if field.default is None else f"`{json.dumps(to_jsonable_python(field.default))}`"
        meaning = " ".join(field.description.split())
        if values := choices(field.annotation):
            meaning += f" Values: {', '.join(f'`{value}`' for value in values)}."
        lines.append(
            "| " + " | ".join(cell.replace("|", "\\|") for cell in (f"`{key}`", default, meaning)) + " |"
        )
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("settings.md").write_text(page())
