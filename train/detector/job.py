"""Trains a detector, and leaves it as a self-contained folder."""

from pathlib import Path

import torch
from torch import Tensor

from scenemill.featurize.detector.folder import (
    HISTORY,
    SETTINGS,
    TRAINED_IMAGES,
    TrainedDetector,
    trained_images,
)
from scenemill.featurize.detector.images import Images
from scenemill.featurize.detector.modeling.backbone import build_trunk, pretrained_trunk
from scenemill.featurize.detector.modeling.folding import fold_while_training
from scenemill.featurize.detector.modeling.rcnn import Detector
from scenemill.featurize.detector.modeling.trunk import Trunk
from scenemill.featurize.detector.modeling.weights import save_detector
from scenemill.featurize.device import default_device
from scenemill.io.files import write_json
from scenemill.schema.errors import Reject
from scenemill.schema.vocabulary import Vocabulary
from scenemill.train import distributed
from scenemill.train.detector.accumulation import Accumulator
from scenemill.train.detector.examples import Batch, Examples, Targets
from scenemill.train.detector.fine_tuning import tuned_detector
from scenemill.train.detector.losses import detector_losses
from scenemill.train.detector.pretrained import fetch_weights
from scenemill.train.detector.settings import DetectorTraining
from scenemill.train.detector.start import Start
from scenemill.train.loop import Training, fit, warmup_then_linear_decay

CLIP_NORM = 10.0


def train_detector(
    examples: Examples,
    vocabulary: Vocabulary,
    folder: Path,
    scratch: Path,
    start: Start | None = None,
) -> list[Reject]:
    """Resumes from `scratch` if it can, and keeps the last weights. Returns the unread images.

    Under `torchrun` every process calls this, and the main one writes.
    """
    settings = examples.settings
    torch.manual_seed(settings.seed)
    if start:
        detector = tuned_detector(start, settings.architecture, vocabulary)
    else:
        detector = Detector(settings.architecture, vocabulary, initial_trunk(settings))
    rejects: set[Reject] = set()
    history = fit(detector_training(detector, examples, rejects), scratch)
    unread = set().union(*distributed.gather(rejects, set[Reject]))
    if distributed.is_main():
        write_json(folder / HISTORY, history)
        seen = trained_images(start.folder) if isinstance(start, TrainedDetector) else set()
        write_json(folder / TRAINED_IMAGES, sorted(seen | {f.image_id for f in examples.files}))
        left_out = {"ready", "pretrained_file", "start_from", "start_vocabulary", "loader_workers"}
        write_json(folder / SETTINGS, settings.model_dump(mode="json", exclude=left_out))
        save_detector(detector, folder)
    return sorted(unread)


def detector_training(
    detector: Detector, examples: Examples, rejects: set[Reject]
) -> Training[Batch]:
    """Moves the detector to its device. Unreadable images are added to `rejects` as they come."""
    settings, device = examples.settings, default_device()
    detector.place(device)

    def total_loss(images: Images, targets: Targets) -> Tensor:
        losses = detector_losses(detector, images, targets, settings)
        return torch.stack(list(losses.values())).sum()

    accumulator = Accumulator(detector, total_loss, device)

    def loss(batch: Batch) -> Tensor:
        rejects.update(batch.rejects)
        return accumulator.backward(batch.images, batch.targets)

    return Training(
        title="detector",
        model=detector,
        optimizer=_optimizer(detector, settings),
        steps=settings.steps,
        batches=examples.batches,
        loss=loss,
        loss_does_backward=True,
        schedule=warmup_then_linear_decay(settings.warmup_steps, settings.steps),
        seed=settings.seed,
        clip_norm=CLIP_NORM,
    )


def initial_trunk(settings: DetectorTraining) -> Trunk:
    """With ImageNet weights, or else with random ones and norms that learn."""
    if (weights := fetch_weights(settings)) is None:
        return build_trunk(settings.architecture)
    return fold_while_training(pretrained_trunk(settings.architecture, weights))


def _optimizer(detector: Detector, settings: DetectorTraining) -> torch.optim.Optimizer:
    learning = [parameter for parameter in detector.parameters() if parameter.requires_grad]
    rate, decay = settings.learning_rate, settings.weight_decay
    if settings.optimizer == "adamw":
        return torch.optim.AdamW(learning, rate, weight_decay=decay, fused=True)
    return torch.optim.SGD(learning, rate, momentum=0.9, weight_decay=decay, foreach=True)
