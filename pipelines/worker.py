"""Starts one of Beam's local worker processes, without the warnings of its optional parts."""

import logging
import os
import runpy
import signal
import sys
import threading
import time


def _die_with(driver: int) -> None:
    """An orphan would go on writing beside the run that takes over."""
    while os.getppid() == driver:
        time.sleep(0.1)
    os._exit(1)


if __name__ == "__main__":
    logging.getLogger().addHandler(logging.NullHandler())
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # on Ctrl-C, leave with no traceback
    threading.Thread(target=_die_with, args=[int(sys.argv.pop())], daemon=True).start()
    runpy.run_module("apache_beam.runners.worker.sdk_worker_main", run_name="__main__")
