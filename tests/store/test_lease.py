import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier
from time import sleep

import pytest

from cobuy.errors import CobuyError
from cobuy.store import lease

brief = partial(lease.expiring, seconds=1)


@pytest.mark.parametrize("hold", [lease.locked, brief])
def test_a_second_writer_is_refused_until_the_first_leaves(out, hold):
    with hold(out) as first:
        with pytest.raises(CobuyError, match=f"Another cobuy command.*process {os.getpid()}"), hold(out):
            pass
        first.check()
    with hold(out) as second:
        second.check()
        with pytest.raises(CobuyError, match="lost its lease"):
            first.check()


@pytest.mark.parametrize("hold", [lease.locked, brief])
def test_of_writers_that_start_together_one_wins(out, hold):
    start = Barrier(4)

    def wins(_):
        start.wait()
        try:
            with hold(out):
                sleep(0.6)
        except CobuyError:
            return False
        return True

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(wins, range(4))) == 1


@pytest.mark.parametrize(("name", "hold"), [("locked", lease.locked), ("expiring", brief)])
def test_a_killed_writer_does_not_block_the_next(out, name, hold):
    code = f"from cobuy.store.lease import *\nwith {name}(Location({out.uri!r})): os.kill(os.getpid(), 9)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    with hold(out) as taken:
        taken.check()


def test_a_writer_that_stalled_past_its_lease_cannot_commit(out):
    with lease.expiring(out, seconds=600) as stalled, brief(out) as successor:
        with pytest.raises(CobuyError, match="lost its lease"):
            stalled.check()
        successor.check()
