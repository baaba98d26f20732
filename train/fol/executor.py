"""Runs a batch of programs with a trained ∇-FOL: the oracle, the logic, then the answer head."""

import torch
from torch import Tensor

from scenemill.schema.program import Operation
from scenemill.store.examples import Programs
from scenemill.train.fol.logic import Calibration, Choice, evaluate
from scenemill.train.fol.model import Fol, calibrated
from scenemill.train.fol.neural import NeuralOracle
from scenemill.train.fol.probability import log_not
from scenemill.train.reasoner.concepts.encoding import subjects_of
from scenemill.train.reasoner.concepts.table import COMMON_CATEGORIES, FIRST_COMMON, NONE
from scenemill.train.reasoner.modeling.base import RULED_OUT, Outcome
from scenemill.train.reasoner.modeling.tensors import upload
from scenemill.train.reasoner.scenes import SceneBatch


def execute(model: Fol, programs: Programs, scenes: SceneBatch) -> Outcome:
    """Runs program i on scene i. An option's logit is its log-probability."""
    oracle, device = NeuralOracle(model, scenes), scenes.device
    attention, truth, choices = evaluate(programs, oracle, _calibration(model, programs))
    roots = truth.index_select(0, upload(programs.offsets[:-1], device))
    concepts, several = model.yes_or_no(roots - log_not(roots)), torch.zeros_like(roots)
    for choice in choices:
        questions = programs.owners[choice.rows]
        owners, scores = upload(questions, device), _by_concept(model, choice)
        if choice.operation is Operation.QUERY:
            if model.ties:
                subjects = upload(subjects_of(programs)[questions], device)
                scores = scores + model.ties.of_subjects(subjects)
            # The input of a last step comes next in its program.
            meant = attention.index_select(0, upload(choice.rows + 1, device)).softmax(1)
            numbers = oracle.objects.index_select(0, owners) @ model.spelling.number
            several = several.index_copy(0, owners, (meant * numbers).sum(1))
        concepts = concepts.index_copy(0, owners, scores)
    return Outcome(model.spelling(concepts, several), attention, None)


def _calibration(model: Fol, programs: Programs) -> Calibration | None:
    if not model.top_down:
        return None
    numbers = model.top_down(programs, model.concepts.vectors)
    return lambda rows, attention: calibrated(attention, numbers.index_select(0, rows))


def _by_concept(model: Fol, choice: Choice) -> Tensor:
    scores = model.ruled_out(len(choice.rows))
    if choice.operation is Operation.COMMON:
        scores[:, FIRST_COMMON : FIRST_COMMON + len(COMMON_CATEGORIES)] = choice.scores
        return scores
    options = upload(choice.options, scores.device)
    offered = choice.scores.masked_fill(options == NONE, RULED_OUT)
    return scores.scatter_reduce(1, options, offered, "amax")
