"""Flags that several commands share."""

import argparse
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from cobuy.config import Settings

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_command(
    commands: Commands,
    name: str,
    handler: Callable[[argparse.Namespace], None],
    summary: str,
    out: bool = True,
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(handler=handler)
    if out:
        parser.add_argument(
            "--out", required=True, metavar="DIR", help="the folder or URI that holds the tables"
        )
    return parser


def add_settings(parser: argparse.ArgumentParser) -> None:
    """The flags of a command that takes settings and starts Spark."""
    parser.add_argument("--config", metavar="FILE", help="a TOML file of settings")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="one setting; repeatable"
    )
    parser.add_argument("--verbose", action="store_true", help="show Spark's log")


def settings_of(args: argparse.Namespace, base: "Settings | None" = None) -> "Settings":
    from cobuy.config import load_settings

    return load_settings(args.config, args.set, base)


def moment(text: str) -> datetime:
    """An ISO date or time, in UTC unless it names a zone."""
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text} is not a time like 2024-05-31 or 2024-05-31T06:00"
        ) from None
    return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def add_inputs(parser: argparse.ArgumentParser) -> None:
    what = "a log: a file, folder, glob or table; repeatable. By default, the events that OUT holds"
    parser.add_argument("--events", action="extend", nargs="+", default=[], metavar="PATH", help=what)
    parser.add_argument("--items", metavar="PATH", help="a catalog, with titles, features and stock")
