"""The answer head, which says a concept in one of GQA's spellings."""

import torch
from torch import Tensor, nn

from scenemill.train.reasoner.concepts.table import ConceptTable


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
