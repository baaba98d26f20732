"""How bad input is reported: an error when work cannot go on, a reject when it can."""

import errno
import os
from importlib.util import find_spec

from msgspec import Struct

_HOW_TO_GET = {
    "detectron2": "Its makers publish nothing on PyPI: run `conda install -c conda-forge "
    "detectron2`, or `pip install --no-build-isolation "
    "git+https://github.com/facebookresearch/detectron2.git`",
    "gcsfs": "Run `pip install gcsfs`",
    "s3fs": "Run `pip install s3fs`",
    "dask": "Run `pip install 'dask[distributed]'`",
    "distributed": "Run `pip install 'dask[distributed]'`",
}
_STORAGE_CLIENTS = ("aiobotocore", "aiohttp", "botocore", "gcsfs", "google")
_OUT_OF_MEMORY = ("can't allocate memory", "CUDA out of memory")  # torch's, on each device


class InputError(Exception):
    """A fault that the user can mend. Its message names the file, the record and the cause."""


def require_package(name: str) -> None:
    """Says how to get a package that is missing, without the time that importing it takes."""
    if find_spec(name) is None:
        raise InputError(_missing_package(name))


def describe_failure(error: BaseException, place: object = "") -> str | None:
    """One line for what the user can mend; None for a fault of ours, which needs its traceback."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError):
        return describe_os_error(error, place)
    if type(error).__module__.partition(".")[0] in _STORAGE_CLIENTS:
        return f"object storage: {error}; check the credentials, the address and the network"
    if isinstance(error, ModuleNotFoundError) and error.name in _HOW_TO_GET:
        return _missing_package(error.name)
    if isinstance(error, UnicodeEncodeError) and error.reason == "surrogates not allowed":
        name = error.object[: error.end].rpartition("\n")[2]
        return f"{name}: a name that is not UTF-8; rename the file or folder"
    if isinstance(error, MemoryError) or any(sign in str(error) for sign in _OUT_OF_MEMORY):
        return "out of memory; use a smaller batch_size, fewer workers or a larger machine"
    return None


def _missing_package(name: str) -> str:
    how = _HOW_TO_GET.get(name, f"Run `pip install {name}`")
    return f"this needs {name}, which is not installed. {how}"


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
