"""Commands that change the stored events."""

import argparse

from cobuy.cli.arguments import Commands, add_command


def register(commands: Commands) -> None:
    parser = add_command(commands, "drop", _drop, "Remove a bad export's rows from the stored events.")
    parser.add_argument("paths", nargs="+", metavar="PATH", help="an ingested file, folder or glob")
    parser.add_argument("--verbose", action="store_true", help="show Spark's log")


def _drop(args: argparse.Namespace) -> None:
    from cobuy.ingest.ledger import ingested_files
    from cobuy.ingest.stage import drop
    from cobuy.operate.writing import writing
    from cobuy.store.location import Location

    out = Location.of(args.out)
    files = ingested_files(out, args.paths)
    with writing(out, args.verbose) as writer:
        print(drop(writer.spark, out, files, writer.check))
