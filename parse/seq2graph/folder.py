"""A trained network's folder, which needs nothing outside it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load, save

from scenemill.io.files import read_json, write_json
from scenemill.parse.seq2graph.network import Network
from scenemill.parse.seq2graph.pretrained import Description, Pretrained, count_parameters
from scenemill.parse.seq2graph.settings import Architecture
from scenemill.schema.errors import InputError
from scenemill.store.weights import require_whole, write_weights

ARCHITECTURE = "architecture.json"
LEXICON = "lexicon.json"
PRETRAINED = "pretrained.json"
WEIGHTS = "weights.safetensors"


def save_network(folder: Path, network: Network, lexicon: Any) -> None:
    """The weights come last, so that an interrupted write leaves no folder that loads."""
    (folder / WEIGHTS).unlink(missing_ok=True)
    (folder / PRETRAINED).unlink(missing_ok=True)
    write_json(folder / ARCHITECTURE, network.architecture.model_dump())
    write_json(folder / LEXICON, lexicon)
    if network.encoder.pretrained:
        write_json(folder / PRETRAINED, network.encoder.pretrained.description)
    # Copies, as on CUDA an LSTM's weights share one buffer, which safetensors refuses.
    weights = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    write_weights(folder / WEIGHTS, save(weights))


def read_plan[T](folder: Path, lexicon: type[T], title: str) -> tuple[Architecture, T]:
    """What builds the network. `title` says what the folder should hold."""
    for name in (ARCHITECTURE, LEXICON, WEIGHTS):
        if not (folder / name).is_file():
            raise InputError(f"{folder}: no {name}, so this is not a trained {title}")
    path = folder / ARCHITECTURE
    architecture = Architecture.checked(read_json(path, dict), path)
    return architecture, read_json(folder / LEXICON, lexicon)


def require_rows(folder: Path, architecture: Architecture, rows: int) -> None:
    """Before a network is built with so many rows of embeddings: its file must be as large."""
    width = architecture.width
    if width * (rows + 3 * width * architecture.encoder_layers) > _most_numbers(folder):
        raise _mismatch(folder)


def read_pretrained(folder: Path) -> Pretrained | None:
    """The pretrained encoder, if there is one. Its weights come with the network's."""
    if not (folder / PRETRAINED).is_file():
        return None
    description = read_json(folder / PRETRAINED, Description)
    try:
        if count_parameters(description) > _most_numbers(folder):
            raise ValueError(f"it is larger than {WEIGHTS}")
        return Pretrained(description)
    except Exception as error:  # the tokenizers library raises nothing narrower
        raise InputError(f"{folder / PRETRAINED}: cannot build its encoder: {error}") from error


def load_weights(folder: Path, network: Network) -> None:
    """Fills a network that was built from the same folder."""
    with _reading(folder):
        weights = load((folder / WEIGHTS).read_bytes())
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise InputError(f"{folder / WEIGHTS}: damaged, as some weights are not finite")
        network.load_state_dict(weights)
    require_whole(folder / WEIGHTS, ARCHITECTURE, LEXICON, PRETRAINED)


def _most_numbers(folder: Path) -> int:
    return (folder / WEIGHTS).stat().st_size // 2  # someone may have halved their precision


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, RuntimeError, KeyError, ValueError) as error:
        raise _mismatch(folder) from error


def _mismatch(folder: Path) -> InputError:
    cause = f"damaged, or not the weights of this {ARCHITECTURE} and {LEXICON}"
    return InputError(f"{folder / WEIGHTS}: {cause}")
