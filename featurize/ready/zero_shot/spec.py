"""Finds zero-shot's two models, and checks them before torch is imported."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import msgspec

from scenemill.featurize.detector.inference.interface import Predictor, require_proposals
from scenemill.featurize.detector.settings import BoxSelection
from scenemill.featurize.hub import HubError, fetch_file
from scenemill.featurize.ready.settings import BOX_MODEL, LABEL_MODEL, ReadyDetector
from scenemill.io.files import read_json, sha256
from scenemill.schema.errors import InputError
from scenemill.schema.vocabulary import Vocabulary

if TYPE_CHECKING:
    import torch

METHOD = 1
"""Raise it when the same models would give other scenes, so that two kinds are never mixed."""
PROPOSALS = 100  # at least: an image has this many segments and detections, or none to find
MOST_LABELS = 50_000

_WEIGHTS = "model.safetensors"
_BESIDE_WEIGHTS = ("config.json", "preprocessor_config.json")
_TOKENIZER = ("tokenizer_config.json", "*oken*.json", "*.model")


class HubModel(NamedTuple):
    """A model's files, the name that finds them again, and a hash of their content."""

    folder: Path
    name: str  # NAME@COMMIT, or the folder
    digest: str

    def read(self, file: str) -> dict[str, Any]:
        """One of its JSON files."""
        return read_json(self.folder / file, dict[str, Any])


@dataclass(frozen=True)
class ZeroShot:
    """The `DetectorSpec` of zero-shot."""

    box_model: HubModel
    label_model: HubModel
    vocabulary: Vocabulary
    keeps_features = True

    @classmethod
    def fetch(cls, settings: ReadyDetector, vocabulary: Vocabulary) -> Self:
        """Downloads the models that the cache lacks. Raises InputError."""
        if (count := len(vocabulary.classes) + len(vocabulary.attributes)) > MOST_LABELS:
            raise InputError(f"zero-shot takes at most {MOST_LABELS:,} labels, not {count:,}")
        names = settings.box_model or BOX_MODEL, settings.label_model or LABEL_MODEL
        try:
            boxes, labels = _find(names[0], ()), _find(names[1], _TOKENIZER)
        except HubError as error:
            commands = (f"`hf download {name.replace('@', ' --revision ')}`" for name in names)
            raise InputError(
                f"zero-shot: could not get {error} from the Hugging Face hub. Check the name and "
                f"the network; or on another machine run {' and '.join(commands)}, then copy its "
                "HF_HOME (~/.cache/huggingface) here"
            ) from error
        if "ForObjectDetection" not in str(boxes.read("config.json").get("architectures")):
            raise InputError(f"{names[0]}: not an object detector, as {BOX_MODEL.split('@')[0]} is")
        if (kind := labels.read("config.json").get("model_type")) != "siglip":
            raise InputError(
                f"{names[1]}: its type is {kind}, but the label model must be a SigLIP or SigLIP 2 "
                "of a fixed image size"
            )
        return cls(boxes, labels, vocabulary)

    def __str__(self) -> str:
        return "zero-shot"

    @property
    def settings(self) -> ReadyDetector:
        """The settings that find these very models again."""
        return ReadyDetector(box_model=self.box_model.name, label_model=self.label_model.name)

    @property
    def feature_size(self) -> int:
        # A config leaves out the values that are SigLIP's defaults.
        return self.label_model.read("config.json").get("vision_config", {}).get("hidden_size", 768)

    @cached_property
    def digest(self) -> str:
        parts = METHOD, self.box_model.digest, self.label_model.digest, self.vocabulary
        return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:48]

    def trained_on(self, checksums: Mapping[str, str]) -> set[str]:
        return set()

    def check(self, selection: BoxSelection) -> None:
        require_proposals(self, selection, PROPOSALS)

    def load(self, device: "torch.device", dtype: "torch.dtype") -> Predictor:
        from scenemill.featurize.ready.zero_shot.predictor import ZeroShotPredictor

        return ZeroShotPredictor(self, device, dtype)


def _find(model: str, more: tuple[str, ...]) -> HubModel:
    if (folder := Path(model).absolute()).is_dir():
        if missing := [n for n in (_WEIGHTS, *_BESIDE_WEIGHTS) if not (folder / n).is_file()]:
            raise InputError(f"{folder}: no {missing[0]}, so this is not a model's folder")
        files = sorted(path for path in folder.glob("[!.]*") if path.is_file())
        hashes = "".join(map(sha256, files))
        return HubModel(folder, str(folder), hashlib.sha256(hashes.encode()).hexdigest())
    name, _, revision = model.partition("@")
    try:
        folder = fetch_file(name, _WEIGHTS, revision or None, (*_BESIDE_WEIGHTS, *more)).parent
    except HubError as error:
        raise HubError(f"{name} ({error})") from error
    return HubModel(folder, f"{name}@{folder.name}", folder.name)  # it is named for its commit
