"""Reads either published file of bottom-up's weights. Nothing in a file is ever run."""

import codecs
import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from scenemill.featurize.detector.modeling.backbone import first_misfit
from scenemill.featurize.detector.modeling.caffe import BottomUpDetector
from scenemill.featurize.detector.modeling.folding import freeze_norms
from scenemill.featurize.detector.settings import Architecture
from scenemill.io.paths import local
from scenemill.schema.errors import InputError
from scenemill.schema.vocabulary import Vocabulary

_RENAMES = {
    "proposal_generator.rpn_head": "rpn.head",
    "proposal_generator.anchor_generator": "rpn.anchors",
    "roi_heads.res5": "box_head.stage",
    "roi_heads.box_predictor.cls_score": "classifier",
    "roi_heads.box_predictor.bbox_pred": "regressor",
    "roi_heads.box_predictor.cls_embedding": "attribute_head.embedding",
    "roi_heads.box_predictor.fc_attr": "attribute_head.hidden",
    "roi_heads.box_predictor.attr_score": "attribute_head.output",
}
_ANCHORS = "rpn.anchors.cell_anchors.0"
_NEVER = -1e4  # the bias of a column that the published model lacks


def load_bottom_up(
    path: Path, architecture: Architecture, vocabulary: Vocabulary
) -> BottomUpDetector:
    """The detector on the CPU, in evaluation mode. Raises InputError for any other file."""
    stored = read_state(path)
    model = freeze_norms(BottomUpDetector(architecture, vocabulary))
    try:
        state = {_ANCHORS: model.state_dict()[_ANCHORS]} | _converted(stored)
        misfit = first_misfit(model, state)
    except KeyError as error:
        misfit = f"it lacks {error.args[0]}"
    except (RuntimeError, IndexError):
        misfit = "its layers have other shapes"
    if misfit:
        raise InputError(f"{path}: not the bottom-up detector with attributes: {misfit}")
    model.load_state_dict(state)
    return model.eval()


def read_state(path: Path) -> dict[str, Tensor]:
    """The tensors of a torch state dict, or of a `.pkl` of `{"model": {name: array}}`."""
    try:
        if path.suffix.lower() == ".pkl":
            with local(path).open("rb") as file:
                arrays = _ArrayUnpickler(file, encoding="latin1").load()["model"]
            state = {name: array.tensor() for name, array in arrays.items()}
        else:
            state = torch.load(local(path), map_location="cpu", weights_only=True)
        return {str(name): tensor.detach().float() for name, tensor in state.items()}
    except Exception as error:  # unpickling foreign bytes may raise anything
        raise InputError(
            f"{path}: damaged, or holds more than named arrays of numbers ({type(error).__name__})"
        ) from error


def _converted(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    """Our names, RGB input, and the rows of the vocabulary's two reserved columns."""
    state = {}
    for name, tensor in stored.items():
        for theirs, ours in _RENAMES.items():
            name = name.replace(theirs, ours)
        if not name.endswith("num_batches_tracked"):
            state[name] = tensor
    state["backbone.stem.conv1.weight"] = state["backbone.stem.conv1.weight"].flip(1)
    for name in ("regressor.weight", "regressor.bias"):
        state[name] = _more_rows(state[name].reshape(len(state[name]) // 4, -1), 2)
    # Its last class is the background, which is NULL's place; UNKNOWN follows.
    for name in ("classifier.weight", "attribute_head.embedding.weight"):
        state[name] = _more_rows(state[name], 1)
    state["classifier.bias"] = _more_rows(state["classifier.bias"], 1, _NEVER)
    # Its last attribute is "none", which the reference leaves out of the softmax.
    for name, value in (
        ("attribute_head.output.weight", 0),
        ("attribute_head.output.bias", _NEVER),
    ):
        state[name] = _more_rows(state[name][:-1], 2, value)
    return state


def _more_rows(tensor: Tensor, count: int, value: float = 0) -> Tensor:
    return functional.pad(tensor, (0, 0) * (tensor.dim() - 1) + (0, count), value=value)


class _Pickled:
    """Stands in for NumPy's arrays and dtypes, and only records what the pickle says of them.

    NumPy's own constructors would let a file forge an array of pointers.
    """

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.state = state

    def tensor(self) -> Tensor:
        order: Any
        if hasattr(self, "state"):
            _, shape, dtype, fortran, data = self.state
            order = "F" if fortran else "C"
        else:  # protocol 5
            data, dtype, shape, order = self.arguments
        data = data.encode("latin1") if isinstance(data, str) else data  # from Python 2
        numbers = np.frombuffer(data, dtype.state[1] + dtype.arguments[0])  # it refuses objects
        return torch.from_numpy(numbers.reshape(shape, order=order).astype(np.float32))


def _latin1(text: str, _encoding: str) -> bytes:
    return codecs.encode(text, "latin1")


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        of_numpy = ("_reconstruct", "_frombuffer", "ndarray", "dtype")
        if module.partition(".")[0] == "numpy" and name in of_numpy:
            return _Pickled
        return {"collections.OrderedDict": OrderedDict, "_codecs.encode": _latin1}[
            f"{module}.{name}"
        ]
