"""Failures that reach the user as one plain message and an exit code."""


class CobuyError(Exception):
    """A mistake in the input or the settings. The message names the place, the cause and the way out."""

    exit_code = 2


class GateError(CobuyError):
    """A run's results failed a check, and were not published."""

    exit_code = 3
