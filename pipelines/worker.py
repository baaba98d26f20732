"""Starts one of Beam's local worker processes, without the warnings of its optional parts."""

import logging
import runpy
import signal

if __name__ == "__main__":
    logging.getLogger().addHandler(logging.NullHandler())
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # on Ctrl-C, leave with no traceback
    runpy.run_module("apache_beam.runners.worker.sdk_worker_main", run_name="__main__")
