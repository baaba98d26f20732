import numpy as np
import pytest

from scenemill.pipelines.analysis.causes import attribute_errors, split_errors
from scenemill.schema.errors import InputError


def test_an_error_counts_under_the_first_swap_that_mends_it():
    right = np.array([[1, 0, 0, 0, 0], [0, 1, 1, 0, 0], [0, 0, 1, 1, 0]], bool)
    assert attribute_errors(right, ["a", "b", "rest"]) == {"a": 2, "b": 1, "rest": 1}


def test_with_graphs_every_error_has_a_cause(run):
    found = split_errors(run, "val", list(run.balanced("val")))
    assert list(found.errors) == ["parser", "perception", "reasoning", "unexplained"]
    own, _, _, exact = found.accuracies.values()
    assert sum(found.errors.values()) == round(found.questions * (1 - own / 100))
    assert exact > 90 and found.errors["perception"] > 0


def test_without_graphs_only_the_parser_is_told_apart(run):
    found = split_errors(run, "testdev", list(run.balanced("testdev")))
    assert list(found.errors) == ["parser", "perception or reasoning"]
    figures = run.output("evaluate").manifest.figures
    expected = [figures["accuracy"], figures["from_gold_programs"]]
    assert list(found.accuracies.values()) == pytest.approx(expected)


def test_images_that_the_detector_trained_on_are_refused(run):
    with pytest.raises(InputError, match="trained on image"):
        split_errors(run, "train", list(run.balanced("train")))
