"""How bad input is reported: an error when work cannot go on, a reject when it can."""

import errno
import os

from msgspec import Struct


class InputError(Exception):
    """A fault that the user can mend. Its message names the file, the record and the cause."""


def describe_os_error(error: OSError, place: object = "") -> str:
    """One line. `place` stands in for the file's name, which a full disk's error lacks."""
    place = error.filename or place
    cause = os.strerror(error.errno) if error.errno and error.errno != errno.EIO else error.strerror
    return f"{place}: " * bool(place) + (cause or str(error))


class Reject(Struct, frozen=True, order=True):
    """A record that was set aside. `reason` is one of a few fixed phrases; `detail` is free."""

    source: str
    record: str
    reason: str
    detail: str = ""
