"""Ties to the whole scene: what CCO's softmax over the boxes hides from its last step."""

import torch
from torch import Tensor, nn

from scenemill.train.reasoner.concepts.table import ConceptTable
from scenemill.train.reasoner.modeling.label_priors import LabelTies, strength


class SceneEvidence(nn.Module):
    """In shapes, `labels` is (n, labels): each label's highest probability over a scene's boxes."""

    names: Tensor
    concepts: Tensor
    spelled: Tensor
    has_label: Tensor
    contested: Tensor

    def __init__(self, table: ConceptTable) -> None:
        super().__init__()
        self.anywhere = nn.Parameter(torch.tensor([0.2, 0.3]))  # a name's own labels, and its kin
        self.found = nn.Parameter(torch.tensor([0.0, 0.8]))  # a relation's subject, and its object
        columns = [
            {table.labels[column]: column for column in concept.columns}
            if concept.term.kind == "name" and len(concept.columns) > 1
            else {}
            for concept in table.concepts
        ]
        spelled = [columns[a.concept].get(table.spellings[a.spelling], -1) for a in table.answers]
        labelled = {
            a.concept for a, column in zip(table.answers, spelled, strict=True) if column >= 0
        }
        buffers = {
            "names": [concept.term.kind == "name" for concept in table.concepts],
            "concepts": [answer.concept for answer in table.answers],
            "spelled": [max(column, 0) for column in spelled],
            "has_label": [column >= 0 for column in spelled],
            "contested": [answer.concept in labelled for answer in table.answers],
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(values), persistent=False)

    def of_inputs(self, subjects: Tensor, objects: Tensor) -> Tensor:
        """(n,) from scores (n, boxes). Nobody wears a skirt where no box looks like one."""
        return torch.stack([subjects.amax(1), objects.amax(1)], 1) @ self.found

    def of_names(self, ties: LabelTies, labels: Tensor) -> Tensor:
        """(n, concepts). A name seen anywhere is a likelier answer, wherever attention fell."""
        own = ties.own_labels(labels).sum(-1)
        with_kin = (labels @ ties.membership.T).clamp_max(1)
        return (
            self.anywhere[0] * strength(own) + self.anywhere[1] * strength(with_kin)
        ) * self.names

    def of_spellings(self, ties: LabelTies, labels: Tensor) -> Tensor:
        """(n, answers). Of the labels `shelf` and `shelves`, the one seen spells the answer."""
        best = ties.own_labels(labels).amax(-1).index_select(1, self.concepts)
        own = labels.index_select(1, self.spelled) * self.has_label
        return (strength(own) - strength(best)) * self.contested
