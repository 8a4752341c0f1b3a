"""Commands that make lists: the whole run, one stage, a republish, and the demo."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from cobuy.cli.arguments import Commands, add_command, add_inputs, add_settings, moment, settings_of
from cobuy.errors import CobuyError

_STAGES = {
    "ingest": "store new events, and reject bad rows",
    "graph": "build the graph of users, items and features",
    "similarity": "fit the model, and find similar items",
    "recommend": "make every user's list",
    "evaluate": "measure accuracy on held-out events",
    "publish": "check the results, and serve them",
}


def register(commands: Commands) -> None:
    demo = add_command(commands, "demo", _demo, "Run on a generated shop, and print some lists.", out=False)
    demo.add_argument("--out", metavar="DIR", help="keep the tables here")
    summaries = {"run": "Read logs, and publish recommendations."} | {
        s: f"One stage: {does}." for s, does in _STAGES.items()
    }
    for name, summary in summaries.items():
        stage = None if name == "run" else name
        parser = add_command(commands, name, partial(_run, stage), summary)
        add_inputs(parser)
        parser.add_argument(
            "--run-id", required=bool(stage), metavar="ID", help="names the run; the same for all its stages"
        )
        parser.add_argument(
            "--as-of", type=moment, metavar="TIME", help="use only the events before this time"
        )
        _add_publishing(parser)
    republish = add_command(
        commands, "republish", _republish, "Apply new stock or rules without fitting again."
    )
    republish.add_argument("--items", metavar="PATH", help="a newer catalog")
    _add_publishing(republish)


def _add_publishing(parser: argparse.ArgumentParser) -> None:
    add_settings(parser)
    parser.add_argument("--force", action="store_true", help="publish even if a gate fails")


def _run(stage: str | None, args: argparse.Namespace) -> None:
    settings = settings_of(args)
    from cobuy.pipeline import run as pipeline
    from cobuy.query.summary import summarize
    from cobuy.store.location import Location

    out = Location.of(args.out)
    options = {"run_id": args.run_id, "as_of": args.as_of, "force": args.force, "verbose": args.verbose}
    pipeline.run(out, settings, args.events, args.items, only=stage, **options)
    if stage in (None, "publish"):
        print(summarize(out))


def _republish(args: argparse.Namespace) -> None:
    from cobuy.pipeline.run import republish
    from cobuy.query.summary import summarize
    from cobuy.store.location import Location

    out = Location.of(args.out)
    republish(out, partial(settings_of, args), args.items, force=args.force, verbose=args.verbose)
    print(summarize(out))


def _demo(args: argparse.Namespace) -> None:
    from cobuy.config import Settings
    from cobuy.demo import write_shop
    from cobuy.pipeline import run as pipeline
    from cobuy.query.render import render
    from cobuy.query.summary import summarize
    from cobuy.query.users import show_user
    from cobuy.store.delta import Table
    from cobuy.store.location import Location

    with tempfile.TemporaryDirectory(prefix="cobuy-demo-") as scratch:
        out = Location.of(args.out or scratch)
        if not out.is_local:
            raise CobuyError("The demo writes to a local folder. Name one with --out, or leave it out.")
        inputs = Path(out.uri) / "_demo"
        if Table(out, "events").version() is not None and not inputs.exists():
            raise CobuyError(
                f"{out} holds a shop's events, and the demo's would join them. Choose another --out."
            )
        events, items = write_shop(inputs)
        pipeline.run(out, Settings(), [str(events)], str(items))
        for customer in ("C1000", "C1001", "C1002"):
            best = show_user(out, customer).table.select(["rank", "title", "score", "because_title"])
            print(f"For customer {customer}:\n{render(best.slice(0, 5))}\n")
        print(summarize(out))
        if not args.out:
            print("\nThe tables were temporary. To keep them and look around: cobuy demo --out DIR")
