"""What a question returns: a few sentences, and tables by name."""

import json
from dataclasses import dataclass, field

import pyarrow as pa

from cobuy.errors import CobuyError
from cobuy.query.render import printable, records, render


@dataclass(frozen=True)
class Answer:
    parts: dict[str, pa.Table]  # the main one first
    notes: list[str] = field(default_factory=list)

    @property
    def table(self) -> pa.Table:
        return next(iter(self.parts.values()))

    def only(self, part: str) -> "Answer":
        if part not in self.parts:
            raise CobuyError(
                f"The answer has no part {printable(part)}. Its parts are {', '.join(self.parts)}."
            )
        return Answer({part: self.parts[part]}, self.notes)

    def render(self, format: str = "table") -> str:
        """CSV holds the main table alone. JSON holds its rows, or an object where there are more tables."""
        if format == "csv" or (format == "json" and len(self.parts) == 1):
            return render(self.table, format)
        if format == "json":
            parts = {name: records(table) for name, table in self.parts.items()}
            return json.dumps({"notes": self.notes, **parts}, indent=1)
        blocks = ["\n".join(map(printable, self.notes))]
        if len(self.parts) == 1:
            blocks.append(render(_without_blank_columns(self.table)))
        else:
            blocks += [
                f"{name.replace('_', ' ').capitalize()}\n{render(_without_blank_columns(table))}"
                for name, table in self.parts.items()
                if table.num_rows
            ]
        return "\n\n".join(filter(None, blocks))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _without_blank_columns(table: pa.Table) -> pa.Table:
    """A log without titles or times would otherwise fill the screen with empty columns."""
    filled = [place for place, column in enumerate(table.columns) if column.null_count < table.num_rows]
    return table.select(filled) if filled else table
