"""How bad input is reported: an error when work cannot go on, a reject when it can."""

from msgspec import Struct


class InputError(Exception):
    """A fault that the user can mend. Its message names the file, the record and the cause."""


class Reject(Struct, frozen=True, order=True):
    """A record that was set aside. `reason` is one of a few fixed phrases; `detail` is free."""

    source: str
    record: str
    reason: str
    detail: str = ""
