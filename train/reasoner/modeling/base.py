"""What CCO and ∇-FOL share: how they see objects, pairs and concepts, and what they give back."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from scenemill.featurize.vocabulary.word_vectors import word_vectors
from scenemill.schema.program import POSITIONS
from scenemill.store.provenance import SceneLayout
from scenemill.train.reasoner.concepts.table import NO, UNKNOWN, YES, ConceptTable
from scenemill.train.reasoner.modeling.concept_embeddings import Concepts
from scenemill.train.reasoner.modeling.label_priors import LabelTies
from scenemill.train.reasoner.modeling.objects import ObjectMapping
from scenemill.train.reasoner.modeling.pairs import PairMapping
from scenemill.train.reasoner.modeling.spelling import Spelling
from scenemill.train.reasoner.modeling.tensors import unit
from scenemill.train.reasoner.settings import ReasonerSettings

RULED_OUT = -1e9
"""The score of padding, and of an answer that the question does not allow."""

# First log-magnitudes with ties, beside which an untrained similarity is only noise.
_QUIET, _LOUD = -1.0, 0.5
_EDGE_LENGTH = 8.0  # a true relation outweighs the rest of a pair's hidden layer from the start


class Outcome(NamedTuple):
    """The answers' scores, and what led to them. Steps are in the order of `programs.steps`."""

    logits: Tensor  # (questions, answers)
    scores: Tensor  # (steps, boxes), of the steps that give objects
    weight_logits: Tensor | None  # (steps,), where the model weighs select, filter and relate


def member_mask(table: ConceptTable) -> Tensor:
    """Marks the concepts that can answer a query of each category, as (categories, concepts)."""
    members = torch.zeros(len(table.categories), len(table.concepts), dtype=torch.bool)
    for row, concepts in zip(members, table.members, strict=True):
        row[list(concepts)] = True
    return members


class Reasoner(nn.Module):
    """The parameters for one concept table and one kind of scene."""

    def __init__(
        self,
        table: ConceptTable,
        settings: ReasonerSettings,
        layout: SceneLayout,
        object_mappings: int,
        pair_mappings: int,
    ) -> None:
        super().__init__()
        self.table, self.settings, self.layout = table, settings, layout
        self.objects = ObjectMapping(object_mappings, settings, layout.size)
        relations = len(table.relations) if layout.kind == "gold" else 0
        self.pairs = PairMapping(pair_mappings, relations, settings)
        self.concepts = Concepts(table, settings)
        self.ties = LabelTies(table) if settings.tie_to_labels and layout.kind != "visual" else None
        self.spelling = Spelling(table, settings.embedding_size)

    @torch.no_grad()
    def start_from_words(self) -> None:
        """Sets concepts and labels to their word vectors. A loaded model has no need of them."""
        table, settings = self.table, self.settings
        words = [*(concept.term.word for concept in table.concepts), *table.labels]
        vectors = word_vectors(
            [*words, *table.relations], settings.word_vectors, settings.embedding_size
        )
        sizes = [len(table.concepts), len(table.labels), len(table.relations)]
        concepts, labels, relations = torch.from_numpy(vectors).split(sizes)
        self.concepts.length.copy_(concepts.norm(dim=1).mean())
        self.concepts.vectors.copy_(concepts)
        self.concepts.vectors[UNKNOWN] = 0
        if self.layout.kind != "visual":
            self.objects.labels.copy_(labels.T)
        if self.ties and settings.concepts == "calibrated":
            self.concepts.log_scales.fill_(_QUIET)
            for category in map(table.categories.index, POSITIONS):  # no label speaks for these
                self.concepts.log_magnitudes[:, list(table.members[category])] = _LOUD - _QUIET
        if self.layout.kind == "gold":
            self.pairs.edges.copy_(_EDGE_LENGTH * unit(relations @ self.pairs.outputs[0].T))

    def scalars(self) -> list[nn.Parameter]:
        """The parameters that act one by one, and so need larger steps than matrices do."""
        calibration = [p for p in self.concepts.parameters() if p is not self.concepts.vectors]
        return [self.objects.gates, *calibration, *(self.ties.parameters() if self.ties else ())]

    def ruled_out(self, count: int) -> Tensor:
        """(count, concepts) scores that allow no concept."""
        return self.concepts.vectors.new_full((count, len(self.table.concepts)), RULED_OUT)

    def yes_or_no(self, logits: Tensor) -> Tensor:
        """(questions, concepts). Against a zero for no, cross entropy is binary cross entropy."""
        scores = self.ruled_out(len(logits))
        scores[:, NO] = 0
        scores[:, YES] = logits
        return scores
