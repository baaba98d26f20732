"""All that a batch's steps need besides their inputs, computed at once and dealt out to groups."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scenemill.schema.program import Operation
from scenemill.store.examples import Column, Programs
from scenemill.train.cco.model import Cco
from scenemill.train.reasoner.concepts import COMMON_CATEGORIES
from scenemill.train.reasoner.encoding import OPERATIONS
from scenemill.train.reasoner.plan import Group, plan_steps
from scenemill.train.reasoner.scenes import SceneBatch

_WITHOUT_OBJECTS = (Operation.EXIST, Operation.INTERSECT, Operation.UNION)


class Steps(NamedTuple):
    """n steps of one operation that run together. Both ways of relating count as `relate_s`."""

    operation: Operation
    objects: Tensor  # (n, boxes, size); for `common`, its three categories one after the other
    rows: Tensor  # (n,) among the batch's steps
    inputs: Tensor  # (n, 2) rows
    owners: Tensor  # (n,) questions
    codes: Tensor  # (n, len(Column))
    present: Tensor  # (n, boxes)
    weights: Tensor  # (n,)
    concepts: Tensor  # (n, size), with magnitude and sign
    biases: Tensor  # (n,)
    label_scales: Tensor  # (n,)
    label_probabilities: Tensor  # (n, boxes)


def prepare_steps(model: Cco, programs: Programs, scenes: SceneBatch) -> tuple[list[Steps], Tensor]:
    """The groups in the order in which they run, and the weight of every step."""
    device = scenes.vectors.device
    kinds = programs.steps[:, Column.OPERATION].copy()
    kinds[kinds == OPERATIONS.index(Operation.RELATE_O)] = OPERATIONS.index(Operation.RELATE_S)
    input_rows = programs.input_rows
    groups = plan_steps(kinds, input_rows)
    order = torch.as_tensor(np.concatenate([group.rows for group in groups]), device=device)
    codes, inputs, owners = (
        torch.as_tensor(array, dtype=torch.long, device=device)
        for array in (programs.steps, input_rows, programs.owners)
    )

    uses = codes[:, Column.OPERATION], codes[:, Column.CONCEPT], codes[:, Column.NEGATED]
    concepts, biases = model.concepts(*uses)
    present = scenes.present[owners]
    if model.ties:
        probabilities, scales, offsets = model.ties.of_steps(programs, scenes.vectors, uses)
        biases = biases + offsets
    else:
        probabilities, scales = biases.new_zeros(present.shape), torch.zeros_like(biases)
    if model.weights:
        weights = model.weights(programs, codes, model.concepts.vectors)
    else:
        weights = torch.where(inputs[:, 0] < 0, 1, 0.5).to(biases.dtype)

    sizes = [len(group.rows) for group in groups]
    fields = inputs, owners, codes, present, weights, concepts, biases, scales, probabilities
    dealt = zip(
        [OPERATIONS[group.kind] for group in groups],
        _objects(model, programs, scenes, groups),
        order.split(sizes),
        *(field.index_select(0, order).split(sizes) for field in fields),
        strict=True,
    )
    return [Steps(*parts) for parts in dealt], weights


def _objects(
    model: Cco, programs: Programs, scenes: SceneBatch, groups: list[Group]
) -> tuple[Tensor, ...]:
    """Each group's object embeddings. A question's scene is embedded once for each category."""
    owners, count = programs.owners, len(programs)
    common = np.array([model.table.categories.index(name) for name in COMMON_CATEGORIES])
    keys = []
    for group in groups:
        operation = OPERATIONS[group.kind]
        rows = group.rows[:0] if operation in _WITHOUT_OBJECTS else group.rows
        own = programs.steps[rows, Column.CATEGORY]
        categories = common[:, None] if operation is Operation.COMMON else own
        keys.append((categories * count + owners[rows]).ravel())
    distinct, places = np.unique(np.concatenate(keys), return_inverse=True)
    categories, questions = np.divmod(distinct, count)
    device = scenes.vectors.device
    index = torch.as_tensor(questions, device=device)
    objects = model.objects(scenes.vectors.index_select(0, index), scenes.boxes[index], categories)
    objects = objects.index_select(0, torch.as_tensor(places, device=device))
    return objects.split([len(group_keys) for group_keys in keys])
