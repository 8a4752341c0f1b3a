"""Commands for whoever runs cobuy every night: rollback, vacuum, forget and doctor."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cobuy.cli.arguments import Commands, add_command
from cobuy.errors import CobuyError

if TYPE_CHECKING:
    from cobuy.publish.writer import Writer


def register(commands: Commands) -> None:
    parser = add_command(commands, "rollback", _rollback, "serve an earlier run's tables again")
    parser.add_argument(
        "--to", "--run-id", metavar="RUN", help="by default the run before the one being served"
    )

    parser = add_command(commands, "vacuum", _vacuum, "delete the files and work folders of old runs")
    parser.add_argument(
        "--keep", type=int, default=3, metavar="N", help="runs to keep for rollback (default 3)"
    )
    parser.add_argument("--dry-run", action="store_true", help="only say what would be deleted")

    parser = add_command(commands, "forget", _forget, "erase users from every table and file, for good")
    parser.add_argument("users", nargs="*", metavar="USER", help="a customer id, an email or an anonymous id")
    parser.add_argument("--file", metavar="FILE", help="a UTF-8 file of user ids, one per line")

    parser = add_command(commands, "doctor", _doctor, "check Java, jars, executors and access", out=False)
    parser.add_argument("--out", metavar="DIR", help="also check that this folder or URI can be written")
    parser.add_argument("--verbose", action="store_true", help="show Spark's log")


def _rollback(args: argparse.Namespace) -> None:
    from cobuy.operate.rollback import interrupted_rollback, rollback
    from cobuy.store.location import Location

    # Taking the lease finishes a rollback that was killed, and its retry must not go back once more.
    target = args.to or interrupted_rollback(Location.of(args.out))
    with _writing_existing(args.out) as writer:
        run = rollback(writer, target)
    print(f"{writer.out} now serves run {run.run_id}.")


def _vacuum(args: argparse.Namespace) -> None:
    if args.keep < 1:
        raise CobuyError("--keep must be at least 1, for the run being served.")
    from cobuy.operate.vacuum import vacuum

    # It may be what makes room to finish an interrupted publish.
    with _writing_existing(args.out, resume=False) as writer:
        sweep = vacuum(writer, args.keep, args.dry_run)
    print(
        f"{'Would delete' if args.dry_run else 'Deleted'} {sweep.table_files:,} old table files and "
        f"{sweep.work_folders:,} work folders. Runs kept: {', '.join(sweep.kept) or 'none'}."
    )


def _forget(args: argparse.Namespace) -> None:
    try:
        listed = Path(args.file).read_text(encoding="utf-8-sig").split("\n") if args.file else []
    except (OSError, UnicodeDecodeError) as error:
        raise CobuyError(f"Cannot read the ids in {args.file}: {error}") from error
    users = {user.strip() for user in [*args.users, *listed]} - {""}
    if not users:
        raise CobuyError("Name the users to erase, or a file of their ids with --file.")
    from cobuy.operate.erasure import forget

    with _writing_existing(args.out) as writer:
        ids, lost = forget(writer, users)
    rows = ", ".join(f"{count:,} from {table}" for table, count in lost.items())
    print(f"Users erased, and kept out of later runs: {len(users):,}.")
    if others := {id.lower() for id in ids} - {user.lower() for user in users}:
        print(f"Other ids of theirs, erased too: {len(others):,}.")
    print(f"Rows removed: {rows}." if rows else "No current table held them. Ids must match exactly.")


def _doctor(args: argparse.Namespace) -> None:
    from cobuy.operate.doctor import examine
    from cobuy.store.location import Location

    problems = []
    for finding in examine(Location.of(args.out) if args.out else None, args.verbose):
        print(f"{'ok' if finding.is_fine else 'FAIL':4}  {finding.subject}: {finding.detail}", flush=True)
        problems += [] if finding.is_fine else [finding.subject]
    if problems:
        raise CobuyError(f"cobuy cannot run until this is fixed: {', '.join(problems)}.")


@contextmanager
def _writing_existing(path: str, resume: bool = True) -> Iterator["Writer"]:
    """A mistyped OUT must be an error: an erasure there would seem to succeed."""
    from cobuy.operate.writing import writing
    from cobuy.store.location import Location

    out = Location.of(path)
    if not any((out / name).exists() for name in ("_state", "runs/_delta_log", "events/_delta_log")):
        raise CobuyError(f"{out} holds no cobuy tables. Check --out.")
    with writing(out, resume=resume) as writer:
        yield writer
