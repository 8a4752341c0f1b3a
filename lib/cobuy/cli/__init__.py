"""The `cobuy` command. Each module adds its commands, and imports what they need only when one runs."""

import argparse
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version

from cobuy.cli import ask, data, explore, models, operate, run
from cobuy.errors import CobuyError


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cobuy", description="Turn a shop's event logs into recommendation tables, on Spark."
    )
    parser.add_argument("--version", action="version", version=f"cobuy {version('cobuy')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (run, ask, models, explore, data, operate):
        module.register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    try:
        with _progress_to_stderr(), _diagnosing(getattr(args, "out", None)):
            args.handler(args)
        sys.stdout.flush()
    except CobuyError as error:
        print(error, file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        print(
            "Interrupted. The last good run is still served, and the command can be run again.",
            file=sys.stderr,
        )
        return 130
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


@contextmanager
def _diagnosing(out: str | None) -> Iterator[None]:
    """A full disk or a damaged file is no bug, and gets a message in place of a stack trace."""
    try:
        yield
    except (CobuyError, BrokenPipeError):
        raise
    except Exception as error:
        from cobuy.operate.diagnosis import diagnose
        from cobuy.store.location import Location

        if out and (fault := diagnose(error, Location.of(out))):
            raise fault from error
        raise


@contextmanager
def _progress_to_stderr() -> Iterator[None]:
    """A program that calls `main` gets its own logging back afterward."""
    log = logging.getLogger("cobuy")
    handlers, propagate, level = log.handlers, log.propagate, log.level
    log.handlers, log.propagate = [logging.StreamHandler(sys.stderr)], False
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.handlers, log.propagate = handlers, propagate
        log.setLevel(level)
