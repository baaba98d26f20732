"""Ctrl-C and SIGTERM, held back until the step is over and a checkpoint is written."""

import signal
import threading
from typing import Self


class Interruption:
    """Inside `with`, a signal only sets `asked`. A second Ctrl-C acts at once."""

    def __init__(self) -> None:
        self.asked: int | None = None
        in_main_thread = threading.current_thread() is threading.main_thread()
        held = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
        self._before = {number: signal.getsignal(number) for number in held}

    def __enter__(self) -> Self:
        for number in self._before:
            signal.signal(number, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def ending(self) -> BaseException:
        """What ends the process with the signal's usual status."""
        if self.asked == signal.SIGINT:
            return KeyboardInterrupt()
        return SystemExit(128 + signal.SIGTERM)

    def _note(self, number: int, _frame: object) -> None:
        if self.asked == number == signal.SIGINT:
            raise KeyboardInterrupt
        self.asked = number
