"""Local work, in this process or in a pool. Workers are fed through pipes, so no port is opened.

A worker is this module run as a script. Unlike `multiprocessing`'s, it does not import the user's
script again, and it leaves when the driver is killed.
"""

import logging
import os
import subprocess
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any

from scenemill.io.locks import require_leases
from scenemill.progress import console
from scenemill.schema.errors import InputError, describe_failure

Call = Callable[[], None]


def run_here(step: str, calls: Iterator[Call], on_beam: bool) -> None:
    """Makes the calls in this process, as a Beam pipeline or plainly."""
    if on_beam:
        from scenemill.pipelines.engine.beam import run_in_memory

        return run_in_memory(step, calls)
    for call in calls:
        call()


def run_in_pool(step: str, calls: Sequence[Call], workers: int, on_beam: bool) -> None:
    """Hands each call to the next free worker. Raises the first error that one of them meets."""
    pending = iter(calls)
    with ExitStack() as stack:
        busy: list[Any] = [stack.enter_context(_worker(step, on_beam)) for _ in range(workers)]
        try:
            while busy:
                for channel in wait(busy):
                    assert isinstance(channel, Connection)
                    if error := channel.recv():
                        raise error
                    require_leases()
                    if call := next(pending, None):
                        channel.send(call)
                    else:
                        channel.send(None)
                        busy.remove(channel)
        except (EOFError, ConnectionError) as error:
            cause = "a worker died, perhaps for want of memory; run again to go on from here"
            raise InputError(f"{step}: {cause}") from error


@contextmanager
def _worker(step: str, on_beam: bool) -> Iterator[Connection]:
    ours, theirs = Pipe()
    command = [sys.executable, "-P", "-m", __name__, str(theirs.fileno()), str(os.getpid())]
    # A process on each core keeps them all busy, which libraries' threads do not. In a group of
    # its own, a worker leaves Ctrl-C to the driver.
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    options: dict[str, Any] = {"pass_fds": [theirs.fileno()], "process_group": 0}
    with ours, subprocess.Popen(command, env=environment, **options) as process:
        try:
            theirs.close()
            ours.send((step, on_beam))
            yield ours
            process.wait()  # it removes its temporary files
        finally:
            process.kill()


def _serve(channel: Connection, driver: int) -> None:
    def leave_with_the_driver() -> None:  # an orphan would write beside the run that takes over
        while os.getppid() == driver:
            time.sleep(0.1)
        os._exit(0)

    def ask() -> Call | None:
        channel.send(None)
        return channel.recv()

    threading.Thread(target=leave_with_the_driver, daemon=True).start()
    try:
        step, on_beam = channel.recv()
        run_here(step, iter(ask, None), on_beam)
    except Exception as error:
        message = describe_failure(error)
        with suppress(ConnectionError):  # the driver has gone
            channel.send(InputError(message) if message else RuntimeError(traceback.format_exc()))


if __name__ == "__main__":
    logging.getLogger().addHandler(logging.NullHandler())
    console.quiet = True  # the driver shows the progress
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    _serve(Connection(int(sys.argv[1])), int(sys.argv[2]))
