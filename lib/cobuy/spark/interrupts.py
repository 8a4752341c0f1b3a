"""Ctrl-C as one KeyboardInterrupt, whatever Spark was doing."""

import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def plain_interrupts() -> Iterator[None]:
    """PySpark's own handler talks to the JVM in the middle of another call, and Py4J logs tracebacks."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    is_interrupted, report = False, sys.unraisablehook

    def interrupt(*_: object) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        logging.disable()
        raise KeyboardInterrupt

    def repeat(lost: "sys.UnraisableHookArgs") -> None:
        """Python drops what is raised in a finalizer, and Py4J runs one for every Java object."""
        if lost.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
        else:
            report(lost)

    signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = repeat
    try:
        yield
    except Exception:
        if is_interrupted:  # a call that was cut in half can fail the clean-up, or be reported as an error
            raise KeyboardInterrupt from None
        raise
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.unraisablehook = report
        logging.disable(logging.NOTSET)
