"""Commands that look at a published run: show, analyze, report and export."""

import argparse
import sys
from collections.abc import Callable

from cobuy.cli.arguments import Commands, add_command, add_settings, moment, settings_of
from cobuy.errors import CobuyError

_SALES = {
    "best-sellers": "items by their purchases",
    "best-buyers": "customers by their purchases",
    "recurrent-buys": "what a customer bought in more than one order",
}


def register(commands: Commands) -> None:
    _register_questions(commands)

    analyze = add_command(commands, "analyze", _analyze, "Find item groups and customer segments.")
    add_settings(analyze)

    report = add_command(commands, "report", _report, "Write an offline page about the served run.")
    report.add_argument("--file", metavar="PATH", help="where to write it; by default report.html in DIR")
    report.add_argument("--customer-ids", action="store_true", help="name the customers; needs --file")

    export = add_command(commands, "export", _export, "Write a part of the graph as GraphML.")
    export.add_argument(
        "part", nargs="?", default="items", choices=["items", "users", "purchases"], help="default items"
    )
    export.add_argument("--file", metavar="PATH", help="where to write it; by default PART.graphml")
    export.add_argument("--group", type=int, metavar="ID", help="only this item group or, for users, segment")
    _add_count(export, "--limit", 1000, "the busiest items or users to take")
    _add_count(export, "--top-k", 10, "neighbors of each item or user")
    _add_count(export, "--min-weight", 1, "the fewest shared buyers, shared items or orders on an edge")


def _register_questions(commands: Commands) -> None:
    summary = "Answer a question about the served run, without Spark."
    show = commands.add_parser("show", help=summary, description=summary)
    _add_output(show)
    questions = show.add_subparsers(required=True, metavar="QUESTION")

    def question(name: str, function: str, summary: str, **positional: str) -> argparse.ArgumentParser:
        parser = add_command(questions, name, _show(function), summary, out=False)
        for argument, metavar in positional.items():
            parser.add_argument(argument, metavar=metavar)
        _add_output(parser)
        return parser

    user = question(
        "user", "show_user", "a customer's list, history, segment and favorite features", user_id="ID"
    )
    _add_count(user, "--limit", 20, "rows of history")
    item = question("item", "show_item", "an item's neighbors and group", item_id="ID")
    _add_count(item, "--limit", 10, "neighbors in each relation")
    why = question("why", "show_why", "why a list holds an item, or does not", user_id="USER", item_id="ITEM")
    for name, about in _SALES.items():
        sales = question(name, name.replace("-", "_"), about)
        sales.add_argument("--since", type=moment, metavar="TIME", help="from this date or time on, in UTC")
        sales.add_argument("--until", type=moment, metavar="TIME", help="up to this one, which is left out")
        _add_count(sales, "--limit", 20, "rows")
    _add_count(
        question("runs", "show_runs", "the latest runs, and their failed gates"), "--limit", 20, "runs"
    )
    groups = question("groups", "show_groups", "the item groups and customer segments")
    _add_count(groups, "--limit", 10, "the largest of each")
    question("sql", "show_sql", "the rows of a SELECT over the run's tables", query="QUERY")
    for parser in (user, item, why, groups):
        parser.add_argument("--part", metavar="NAME", help="only this one of the answer's tables")


def _add_output(parser: argparse.ArgumentParser) -> None:
    """These may come before the question or after it."""
    flags = parser.add_argument_group("where from, and how", argument_default=argparse.SUPPRESS)
    flags.add_argument("--out", metavar="DIR", help="the folder or URI that holds the tables")
    flags.add_argument("--format", choices=["table", "csv", "json"], help="default table")


def _add_count(parser: argparse.ArgumentParser, flag: str, default: int, about: str) -> None:
    parser.add_argument(flag, type=_count, default=default, metavar="N", help=f"{about}; default {default}")


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text} is not a count like 20")
    return int(text)


def _show(function: str) -> Callable[[argparse.Namespace], None]:
    def handle(args: argparse.Namespace) -> None:
        if "out" not in args:
            raise CobuyError("Name the folder that holds the tables, with --out DIR.")
        from cobuy import query
        from cobuy.query.render import printable

        arguments = vars(args).copy()
        _, format, part = (
            arguments.pop("handler"),
            arguments.pop("format", "table"),
            arguments.pop("part", None),
        )
        answer: query.Answer = getattr(query, function)(**arguments)
        print((answer.only(part) if part else answer).render(format))
        if format != "table":
            for note in answer.notes:
                print(printable(note), file=sys.stderr)

    return handle


def _analyze(args: argparse.Namespace) -> None:
    from cobuy.config import Settings
    from cobuy.store import runs
    from cobuy.store.location import Location

    out = Location.of(args.out)
    run = runs.served(out)
    settings = settings_of(args, Settings.model_validate(run.settings))

    from cobuy.analyze import analyze
    from cobuy.operate.writing import writing
    from cobuy.publish.stage import amend
    from cobuy.query import show_groups
    from cobuy.spark.session import session
    from cobuy.spark.steps import step

    with session(args.verbose, [out]) as spark:
        with step(spark, "analyze"):
            tables = analyze(spark, out, run.run_id, settings)
        with writing(out) as writer:
            amend(writer, run.run_id, tables)
    print(show_groups(out).render())


def _report(args: argparse.Namespace) -> None:
    from cobuy.report import write_report

    print(write_report(args.out, args.file, args.customer_ids))


def _export(args: argparse.Namespace) -> None:
    from cobuy.query.export import export

    file = args.file or f"{args.part}.graphml"
    found = export(args.out, args.part, file, args.limit, args.group, args.top_k, args.min_weight)
    print(f"Wrote {found.nodes.num_rows:,} nodes and {found.edges.num_rows:,} edges to {file}.")
