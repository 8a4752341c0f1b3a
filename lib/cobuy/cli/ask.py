"""Commands that ask the served model something new: score and audience."""

import argparse

from cobuy.cli.arguments import Commands, add_command, add_settings, settings_of
from cobuy.errors import CobuyError

_READING = ("columns.", "input.")


def register(commands: Commands) -> None:
    score = add_command(commands, "score", _score, "Make lists for new events, from the served model.")
    what = "a log of fresh sessions, carts or orders; repeatable"
    score.add_argument("--events", action="extend", nargs="+", default=[], metavar="PATH", help=what)
    score.add_argument("--candidates", metavar="PATH", help="rank these pairs of a user and an item")
    score.add_argument("--placement", metavar="NAME", help="apply this placement's length and rules")
    add_settings(score)
    audience = add_command(commands, "audience", _audience, "Rank the customers for some items.")
    audience.add_argument(
        "selectors", nargs="+", metavar="SELECTOR", help="an item's id, or such as brand=Acme"
    )
    audience.add_argument("--size", type=int, required=True, metavar="N", help="customers in an audience")
    audience.add_argument("--each", action="store_true", help="make one audience for each item")
    audience.add_argument("--verbose", action="store_true", help="show Spark's log")
    for parser in (score, audience):
        parser.add_argument(
            "--to", required=True, metavar="PATH", help="a Delta table to replace, or a .csv file"
        )


def _score(args: argparse.Namespace) -> None:
    from cobuy.config import Settings, differences
    from cobuy.pipeline.asking import score
    from cobuy.store import runs
    from cobuy.store.location import Location

    out, to = Location.of(args.out), Location.of(args.to)
    served = Settings.model_validate(runs.served(out).settings)
    settings = settings_of(args, served)
    changed = differences(served, settings.denying(served.rules.deny))
    if fixed := [key for key in changed if not key.startswith(_READING)]:
        raise CobuyError(f"score uses the served run's {fixed[0]}. To change it, run or republish.")
    _report(score(out, to, args.events, args.candidates, args.placement, settings, args.verbose), args.to)


def _audience(args: argparse.Namespace) -> None:
    from cobuy.pipeline.asking import audience
    from cobuy.store.location import Location

    out, to = Location.of(args.out), Location.of(args.to)
    _report(audience(out, to, args.selectors, args.size, args.each, args.verbose), args.to)


def _report(rows: int, to: str) -> None:
    from cobuy.query.render import printable
    from cobuy.store.location import without_secrets

    print(f"Wrote {rows:,} rows to {printable(without_secrets(to))}")
