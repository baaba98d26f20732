"""The worked example. reasoner/test_models.py compares every operation with the plain version."""

import pytest
import torch

from scenemill.store.examples import Column
from scenemill.train.cco import steps
from scenemill.train.cco.executor import execute
from scenemill.train.reasoner.concepts.table import NO, YES
from tests.train.reasoner import toy
from tests.train.reasoner.test_models import ENCODER, SCENES, batch_of, shaken_model


@pytest.mark.parametrize(("weight", "expected"), [(1, 0.4), (2, -1.3)])
def test_the_papers_bag_that_is_not_black(monkeypatch, weight, expected):
    model = shaken_model(concepts="normalised", tie_to_labels=False)
    programs = ENCODER.programs([toy.PROGRAMS["filter"]])
    _, black, bag = programs.steps[:, Column.CONCEPT]
    model.concepts.vectors.data[[bag, black]] = torch.eye(2, 16).double()
    embeddings = torch.zeros(2, 4, 16).double()  # for the categories name and color
    embeddings[0, :, 0] = torch.tensor([-7.0, -6.0, 2.1, -9.9]) / 4
    embeddings[1, :, 1] = -torch.tensor([0.8, -0.7, -1.7, 2.1]) / 4
    weights = torch.tensor([[0.0], [weight], [1]]).double()
    monkeypatch.setattr(model.objects, "forward", lambda *_: embeddings)
    monkeypatch.setattr(model.weights, "forward", lambda *_: weights)
    monkeypatch.setattr(steps, "step_weights", lambda given: given)

    outcome = execute(model, programs, batch_of(SCENES[:1]))

    scores = dict(zip(model.spelling.concepts.tolist(), outcome.logits[0].tolist(), strict=True))
    assert scores[YES] - scores[NO] == pytest.approx(expected, abs=1e-4)
    assert outcome.scores[2].tolist() == pytest.approx([-7.0, -6.0, 2.1, -9.9], abs=1e-4)
