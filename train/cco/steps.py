"""All that a batch's steps need besides their inputs, computed at once and dealt out to groups."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scenemill.schema.program import Operation
from scenemill.store.examples import Column, Programs
from scenemill.train.cco.calibration import step_weights
from scenemill.train.cco.model import Cco
from scenemill.train.reasoner.concepts.encoding import OPERATIONS, subjects_of
from scenemill.train.reasoner.concepts.table import COMMON_CATEGORIES
from scenemill.train.reasoner.modeling.tensors import upload
from scenemill.train.reasoner.plan import Group, plan_steps
from scenemill.train.reasoner.scenes import SceneBatch

_WITHOUT_OBJECTS = (Operation.EXIST, Operation.INTERSECT, Operation.UNION)


class Steps(NamedTuple):
    """n steps of one operation that run together. Both ways of relating count as `relate_s`."""

    operation: Operation
    scenes: SceneBatch  # of each step
    objects: Tensor  # (n, boxes, size); for `common`, its three categories one after the other
    rows: Tensor  # (n,) among the batch's steps
    owners: Tensor  # (n,) questions
    subjects: Tensor  # (n, 3), as `subjects_of` gives for the question
    inputs: Tensor  # (n, 2) rows
    codes: Tensor  # (n, len(Column))
    padding: Tensor  # (n, boxes)
    weights: Tensor  # (n,)
    concepts: Tensor  # (n, size), with magnitude and sign
    biases: Tensor  # (n,)
    label_scales: Tensor  # (n,)
    label_probabilities: Tensor  # (n, boxes)


def prepare_steps(
    model: Cco, programs: Programs, scenes: SceneBatch, weight_logits: Tensor | None
) -> list[Steps]:
    """The groups, in the order in which they run."""
    kinds = programs.steps[:, Column.OPERATION].copy()
    kinds[kinds == OPERATIONS.index(Operation.RELATE_O)] = OPERATIONS.index(Operation.RELATE_S)
    input_rows, questions = programs.input_rows, programs.owners
    groups = plan_steps(kinds, input_rows)
    order = np.concatenate([group.rows for group in groups])
    columns = np.arange(len(order)), questions, subjects_of(programs)[questions], input_rows
    table = upload(np.column_stack([*columns, programs.steps])[order], scenes.device)
    (rows, owners), subjects, inputs = table[:, :2].T, table[:, 2:5], table[:, 5:7]
    codes = table[:, 7:]

    uses = codes[:, Column.OPERATION], codes[:, Column.CONCEPT], codes[:, Column.NEGATED]
    concepts, biases = model.concepts(*uses)
    padding = ~scenes.take(questions[order]).present
    if model.ties:
        probabilities = model.ties.probabilities(programs, scenes).index_select(0, rows)
        scales, offsets = model.ties.of_uses(*uses)
        biases = biases + offsets
    else:
        probabilities, scales = biases.new_zeros(padding.shape), torch.zeros_like(biases)
    if weight_logits is None:
        weights = torch.where(inputs[:, 0] < 0, 1, 0.5).to(biases.dtype)
    else:
        weights = step_weights(weight_logits.index_select(0, rows))
    if model.log_weight_scale is not None:
        weights = weights * model.log_weight_scale.exp()

    sizes = [len(group.rows) for group in groups]
    integers = rows, owners, subjects, inputs, codes
    fields = (*integers, padding, weights, concepts, biases, scales, probabilities)
    dealt = zip(
        [OPERATIONS[group.kind] for group in groups],
        [scenes.take(questions[group.rows]) for group in groups],
        _objects(model, programs, scenes, groups),
        *(field.split(sizes) for field in fields),
        strict=True,
    )
    return [Steps(*parts) for parts in dealt]


def _objects(
    model: Cco, programs: Programs, scenes: SceneBatch, groups: list[Group]
) -> tuple[Tensor, ...]:
    owners = programs.owners
    common = np.array([model.table.categories.index(name) for name in COMMON_CATEGORIES])
    wanted = []
    for group in groups:
        operation = OPERATIONS[group.kind]
        rows = group.rows[:0] if operation in _WITHOUT_OBJECTS else group.rows
        own = programs.steps[rows, Column.CATEGORY]
        mapped = common[:, None] if operation is Operation.COMMON else own
        wanted.append([part.ravel() for part in np.broadcast_arrays(owners[rows], mapped)])
    questions, categories = map(np.concatenate, zip(*wanted, strict=True))
    objects = model.objects(scenes.take(questions), categories)
    return objects.split([len(asking) for asking, _ in wanted])
