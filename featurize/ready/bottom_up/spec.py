"""Finds bottom-up's weights, without torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from scenemill.featurize.detector.folder import of_visual_genome
from scenemill.featurize.detector.inference.interface import Predictor, require_proposals
from scenemill.featurize.detector.settings import Architecture, BoxSelection
from scenemill.featurize.hub import HubError, fetch_file
from scenemill.featurize.ready.settings import BOTTOM_UP_MODEL, ReadyDetector
from scenemill.io.files import sha256
from scenemill.schema.errors import InputError, require_package
from scenemill.schema.vocabulary import Vocabulary

if TYPE_CHECKING:
    import torch

ARCHITECTURE = Architecture(anchor_sizes=(64, 128, 256, 512), pooled_size=14, caffe=True)
"""What it shares with our R101-C4; `modeling/caffe.py` has the differences."""
WEIGHT_SUFFIXES = (".bin", ".pkl")
MOST_BYTES = 1 << 30  # the published files have a quarter of this

_FILE = "pytorch_model.bin"


@dataclass(frozen=True)
class BottomUp:
    """The `DetectorSpec` of bottom-up."""

    weights: Path
    vocabulary: Vocabulary
    keeps_features = True

    @classmethod
    def fetch(cls, settings: ReadyDetector, vocabulary: Vocabulary) -> Self:
        """Takes the file that the settings name, or else the hub's. Raises InputError."""
        require_package("detectron2")
        try:
            weights = settings.weights or fetch_file(BOTTOM_UP_MODEL, _FILE)
        except HubError as error:
            raise InputError(
                f"bottom-up: could not get {BOTTOM_UP_MODEL} from the Hugging Face hub ({error}). "
                f"Download its {_FILE} elsewhere, or py-bottom-up-attention's "
                "faster_rcnn_from_caffe_attr.pkl, and give that file as --detector"
            ) from error
        if not weights.is_file():
            raise InputError(f"{weights}: no such file")
        if weights.suffix.lower() not in WEIGHT_SUFFIXES or weights.stat().st_size > MOST_BYTES:
            raise InputError(
                f"{weights}: not bottom-up's weights, which are a .bin or a .pkl of under 1 GB; "
                "for a trained detector, name its folder"
            )
        return cls(weights.absolute(), vocabulary)

    def __str__(self) -> str:
        return str(self.weights)

    @property
    def feature_size(self) -> int:
        return ARCHITECTURE.feature_size

    @cached_property
    def digest(self) -> str:
        return sha256(self.weights)[:32] + self.vocabulary.digest

    def trained_on(self, checksums: Mapping[str, str]) -> set[str]:
        return of_visual_genome(checksums)

    def check(self, selection: BoxSelection) -> None:
        require_proposals(self, selection, ARCHITECTURE.proposals)
        if selection.nms_threshold != BoxSelection().nms_threshold:
            raise InputError("nms_threshold: bottom-up has its own, from 0.5 up; leave it out")

    def load(self, device: "torch.device", dtype: "torch.dtype") -> Predictor:
        from scenemill.featurize.detector.inference.rcnn import optimize
        from scenemill.featurize.ready.bottom_up.model import BottomUpPredictor
        from scenemill.featurize.ready.bottom_up.weights import load_bottom_up

        model = load_bottom_up(self.weights, ARCHITECTURE, self.vocabulary)
        return BottomUpPredictor(optimize(model, device, dtype))
