from functools import partial

import pytest

from scenemill.featurize.detector.folder import WEIGHTS, trained_images
from scenemill.schema.errors import InputError, Reject
from scenemill.train.detector import job
from scenemill.train.detector.evaluation import evaluate_detector
from scenemill.train.detector.examples import Examples


def train(annotations, files, vocabulary, settings, folder, **changes):
    examples = Examples(annotations, files, vocabulary, settings.model_copy(update=changes))
    return job.train_detector(examples, vocabulary, folder, folder / "scratch")


@pytest.mark.parametrize(("layout", "precision"), [("c4", "float32"), ("fpn", "half")])
def test_learns_boxes_classes_and_attributes(
    layout, precision, drawn, vocabulary, settings, tmp_path
):
    annotations, files = drawn
    shape = {"layout": layout, "anchor_sizes": (32,) if layout == "c4" else (8, 16, 32, 64, 96)}
    changes = {"architecture": settings.architecture.model_copy(update=shape), "steps": 200}
    changes["precision"] = precision
    train(annotations[:45], files, vocabulary, settings, tmp_path / "out", **changes)
    metrics, _ = evaluate_detector(tmp_path / "out", annotations[45:], files)
    assert metrics.figures()["mAP"] > 85
    assert metrics.figures()["attribute rank"] < 1.1
    assert trained_images(tmp_path / "out") == set(map(str, range(45)))


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_a_resumed_training_ends_with_the_same_weights(
    optimizer, drawn, vocabulary, settings, tmp_path, monkeypatch
):
    run = partial(train, *drawn, vocabulary, settings, optimizer=optimizer)
    run(tmp_path / "whole", loader_workers=1)
    losses, calls = job.detector_losses, []

    def interrupted(*arguments):
        calls.append(arguments)
        if len(calls) == 6:
            raise KeyboardInterrupt
        return losses(*arguments)

    monkeypatch.setattr(job, "Training", partial(job.Training, checkpoint_seconds=0))
    monkeypatch.setattr(job, "detector_losses", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "resumed")
    run(tmp_path / "resumed")
    assert len(calls) == settings.steps + 1
    assert len({(tmp_path / name / WEIGHTS).read_bytes() for name in ("whole", "resumed")}) == 1


def test_an_unreadable_image_is_set_aside(drawn, vocabulary, settings, tmp_path):
    annotations, files = drawn
    (tmp_path / "1.png").write_bytes(b"")
    rejects = train(annotations[:3], files, vocabulary, settings, tmp_path / "out", batch_size=1)
    assert rejects == [Reject("1.png", "1", "empty image file")]
    metrics, rejects_again = evaluate_detector(tmp_path / "out", annotations[:3], files)
    assert (metrics.images, rejects_again) == (2, rejects)


def test_a_diverging_training_says_what_to_change(drawn, vocabulary, settings, tmp_path):
    with pytest.raises(InputError, match="lower learning_rate"):
        train(*drawn, vocabulary, settings, tmp_path, optimizer="sgd", learning_rate=1e20)
