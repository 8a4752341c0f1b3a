import logging
import signal
import time
import weakref

import pytest

from cobuy.spark.interrupts import plain_interrupts


def test_an_error_that_follows_ctrl_c_is_the_interrupt():
    with pytest.raises(KeyboardInterrupt), plain_interrupts():
        try:
            signal.raise_signal(signal.SIGINT)
        finally:
            raise ConnectionResetError
    assert logging.getLogger().isEnabledFor(logging.CRITICAL)


def test_ctrl_c_in_a_finalizer_is_not_lost():
    with pytest.raises(KeyboardInterrupt), plain_interrupts():
        weakref.finalize(set(), signal.raise_signal, signal.SIGINT)
        time.sleep(10)


def test_any_other_error_stays_itself():
    with pytest.raises(ConnectionResetError), plain_interrupts():
        raise ConnectionResetError
