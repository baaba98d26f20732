"""CCO's parameters. executor.py runs programs with them."""

import torch
from torch import Tensor, nn

from scenemill.featurize.word_vectors import word_vectors
from scenemill.store.scenes import SceneLayout
from scenemill.train.cco.calibration import Concepts, Likeness, StepWeights
from scenemill.train.cco.mapping import ObjectMapping, PairMapping
from scenemill.train.cco.ties import LabelTies, tied_gates
from scenemill.train.reasoner.concepts import UNKNOWN_FIRST, UNKNOWN_SECOND, ConceptTable
from scenemill.train.reasoner.settings import ReasonerSettings


class Spelling(nn.Module):
    """From scores of concepts to scores of answers, of which a concept may have several."""

    concepts: Tensor
    spellings: Tensor
    plural: Tensor
    log_shares: Tensor

    def __init__(self, table: ConceptTable, size: int) -> None:
        super().__init__()
        answers = table.answers
        terms = [table.concepts[answer.concept].term for answer in answers]
        columns = {
            "concepts": [answer.concept for answer in answers],
            "spellings": [answer.spelling for answer in answers],
            "plural": [
                term.kind == "name" and table.spellings[answer.spelling] != term.word
                for term, answer in zip(terms, answers, strict=True)
            ],
        }
        for name, values in columns.items():
            self.register_buffer(name, torch.tensor(values), persistent=False)
        shares = torch.tensor([answer.share for answer in answers])
        self.register_buffer("log_shares", shares.log(), persistent=False)
        self.number = nn.Parameter(torch.zeros(size))  # the direction of "several" among objects

    def forward(self, scores: Tensor, several: Tensor) -> Tensor:
        """(questions, concepts) and (questions,) to (questions, answers)."""
        spelled = scores.index_select(1, self.concepts) + self.log_shares
        return spelled + several[:, None] * self.plural


class Cco(nn.Module):
    """A model for one concept table and one kind of scene."""

    members: Tensor

    def __init__(
        self, table: ConceptTable, settings: ReasonerSettings, layout: SceneLayout
    ) -> None:
        super().__init__()
        self.table, self.settings, self.layout = table, settings, layout
        self.objects = ObjectMapping(table, settings, layout.size)
        self.pairs = PairMapping(table, settings)
        self.concepts = Concepts(table, settings)
        self.likeness = Likeness(table)
        self.weights = StepWeights(table, settings) if settings.merges == "calibrated" else None
        self.ties = LabelTies(table) if settings.tie_to_labels and layout.kind != "visual" else None
        self.spelling = Spelling(table, settings.embedding_size)
        self.itself = nn.Parameter(torch.tensor(-4.0))  # an object's score as related to itself
        members = torch.zeros(len(table.categories), len(table.concepts), dtype=torch.bool)
        for row, concepts in zip(members, table.members, strict=True):
            row[list(concepts)] = True
        self.register_buffer("members", members, persistent=False)

    @torch.no_grad()
    def start_from_words(self) -> None:
        """Sets concepts and labels to their word vectors. A loaded model has no need of them."""
        table, settings = self.table, self.settings
        words = [*(concept.term.word for concept in table.concepts), *table.labels]
        vectors = torch.as_tensor(
            word_vectors(words, settings.word_vectors, settings.embedding_size)
        )
        concepts, labels = vectors.split([len(table.concepts), len(table.labels)])
        self.concepts.length.copy_(concepts.norm(dim=1).mean())
        self.concepts.vectors.copy_(concepts)
        self.concepts.vectors[[UNKNOWN_FIRST, UNKNOWN_SECOND]] = 0
        if self.layout.kind != "visual":
            self.objects.labels.copy_(labels)
        if self.ties:
            self.objects.gates.copy_(tied_gates(table))

    def scalars(self) -> list[nn.Parameter]:
        """The parameters that act one by one, and so need larger steps than matrices do."""
        calibration = [p for p in self.concepts.parameters() if p is not self.concepts.vectors]
        ties = list(self.ties.parameters()) if self.ties else []
        return [self.objects.gates, self.itself, self.likeness.log_scales, *calibration, *ties]
