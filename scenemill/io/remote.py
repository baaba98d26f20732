"""universal-pathlib's paths, for storage that other processes change and that may fail."""

from contextlib import suppress
from typing import Any

from upath import UPath
from upath._stat import UPathStatResult
from upath.extensions import ProxyUPath

from scenemill.schema.errors import InputError, require_package

_PACKAGES = {"s3": "s3fs", "gs": "gcsfs"}


def remote_path(protocol: str, key: str) -> "RemotePath":
    """Raises InputError for a protocol that is unknown, or whose package is missing."""
    if protocol not in _PACKAGES:
        raise InputError(f"{protocol}://: not a storage that scenemill knows; use s3:// or gs://")
    require_package(_PACKAGES[protocol])
    return RemotePath(UPath(f"{protocol}://{key}", use_listings_cache=False))


class RemotePath(ProxyUPath):
    """fsspec answers "no such file" to any error. Here only a missing object is that."""

    def exists(self, **_: Any) -> bool:
        return self._kind() is not None

    def is_file(self, **_: Any) -> bool:
        return self._kind() == "file"

    def is_dir(self, **_: Any) -> bool:
        return self._kind() == "directory"

    def mkdir(self, *_: Any, **__: Any) -> None:
        """Object storage has no folders, and fsspec would make a bucket of a misspelt name."""

    def unlink(self, missing_ok: bool = False) -> None:
        with suppress(FileNotFoundError):
            self.fs.rm_file(self.path)

    def listing(self) -> dict[str, UPathStatResult]:
        """The objects under this one, by their names from here."""
        inside = self.path.rstrip("/") + "/"
        return {
            name[len(inside) :]: UPathStatResult.from_info(info)
            for name, info in sorted(self.fs.find(inside, detail=True).items())
            if name.startswith(inside) and not name.endswith("/")
        }

    def _kind(self) -> str | None:
        with suppress(FileNotFoundError):
            return self.fs.info(self.path)["type"]
        return None
