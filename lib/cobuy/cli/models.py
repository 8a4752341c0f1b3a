"""Commands that try models without publishing: compare and tune."""

import argparse
from typing import TYPE_CHECKING

from cobuy.cli.arguments import Commands, add_command, add_inputs, add_settings, moment, settings_of
from cobuy.errors import CobuyError

if TYPE_CHECKING:
    from cobuy.config import Settings
    from cobuy.store.location import Location


def register(commands: Commands) -> None:
    compare = add_command(commands, "compare", _compare, "Score several models on one split.")
    compare.add_argument("--format", choices=["table", "csv", "json"], default="table")
    tune = add_command(commands, "tune", _tune, "Search for better settings, and write them as TOML.")
    tune.add_argument("--seconds", type=float, default=300, help="the time budget (default 300)")
    tune.add_argument("--trials", type=int, help="stop after this many trials")
    tune.add_argument("--to", metavar="FILE", help="where to write the settings (default OUT/tuned.toml)")
    for parser in (compare, tune):
        parser.add_argument(
            "--models",
            type=lambda text: text.replace(",", " ").split(),
            metavar="A,B",
            help="the models to try",
        )
        add_inputs(parser)
        parser.add_argument(
            "--as-of", type=moment, metavar="TIME", help="use only the events before this time"
        )
        add_settings(parser)


def _prepare(args: argparse.Namespace) -> tuple["Location", "Settings"]:
    """OUT's own events are tried under the settings of the run that it serves."""
    from cobuy.config import Settings
    from cobuy.store import runs
    from cobuy.store.location import Location

    out = Location.of(args.out)
    served = None if args.events else runs.last_good(runs.history(out))
    settings = settings_of(args, Settings.model_validate(served.settings) if served else None)
    from cobuy.models import model_of

    for name in args.models or [settings.model.name]:
        model_of(settings.changed({"model.name": name})).check()
    return out, settings


def _compare(args: argparse.Namespace) -> None:
    out, settings = _prepare(args)
    from cobuy.evaluate.compare import compare, for_reading, usual_models
    from cobuy.pipeline.experiment import opened_log, trial_of
    from cobuy.query.render import render

    with opened_log(out, settings, args.events, args.items, args.as_of, args.verbose) as events:
        trial = trial_of(events, settings)
        results = compare(trial, settings, args.models or usual_models(trial))
    if args.format != "table":
        print(render(results, args.format))
        return
    overall, by_history = for_reading(results)
    print(
        f"Accuracy at {settings.recommend.k}, over {results['users'][0].as_py():,} test users, with 95% intervals:"
    )
    print(
        render(overall), "NDCG by the number of items in a user's history:\n" + render(by_history), sep="\n\n"
    )


def _tune(args: argparse.Namespace) -> None:
    out, settings = _prepare(args)
    from cobuy.config import Settings, as_toml
    from cobuy.evaluate.tune import tune
    from cobuy.models import MODELS
    from cobuy.pipeline.experiment import opened_log, validation_of
    from cobuy.store.location import Location

    is_default = settings.model.name == Settings().model.name
    models = args.models or (
        [settings.model.name, "item", "user", "rp3beta"] if is_default else [settings.model.name]
    )
    tunable = [name for name, model in MODELS.items() if model.search_space]
    if untunable := [name for name in models if name not in tunable]:
        raise CobuyError(
            f"tune has no settings to search for {untunable[0]}. It has for: {', '.join(tunable)}."
        )
    with opened_log(out, settings, args.events, args.items, args.as_of, args.verbose) as events:
        tuned = tune(validation_of(events, settings), settings, models, args.seconds, args.trials)
    target, text = (
        Location.of(args.to) if args.to else out / "tuned.toml",
        as_toml(settings.changed(tuned.changes)),
    )
    with target.create() as stream:
        stream.write(text.encode())
    print(
        f"After {tuned.trials} trials, validation NDCG went from {tuned.ndcg_before:.4f} to {tuned.ndcg:.4f}."
    )
    print(f"Use the settings with: cobuy run --config {target}\n\n{text}", end="")
