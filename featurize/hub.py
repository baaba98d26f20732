"""Models from the Hugging Face hub. Files are kept in HF_HOME, where offline nodes find them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError
from huggingface_hub.utils import disable_progress_bars, logging

from scenemill.progress import console


class HubError(Exception):
    """A download failed. The message is the cause in a few words, such as `HTTP 404`."""


def fetch_file(name: str, file: str, revision: str | None = None, also: Sequence[str] = ()) -> Path:
    """A model's file, from the cache or else downloaded. Raises HubError.

    The files in `also` are downloaded first, into the same folder. A pattern may match none.
    """
    disable_progress_bars()
    logging.set_verbosity_error()
    try:
        with suppress(LocalEntryNotFoundError):
            found = Path(hf_hub_download(name, file, revision=revision, local_files_only=True))
            if all((found.parent / other).is_file() for other in also if "*" not in other):
                return found
        # With no network this fails at once and says why, where a download retries in silence.
        size = get_hf_file_metadata(hf_hub_url(name, file, revision=revision)).size or 0
        console.print(f"downloading {name}, {size / 1e6:,.0f} MB ...")
        if also:
            snapshot_download(name, revision=revision, allow_patterns=list(also))
        return Path(hf_hub_download(name, file, revision=revision))
    except Exception as error:  # the hub's client and its two transports share no base class
        if (response := getattr(error, "response", None)) is not None:
            raise HubError(f"HTTP {response.status_code}") from error
        raise HubError(str(error).partition("\n")[0] or type(error).__name__) from error
