"""The parameters of ∇-FOL: a visual oracle, and perhaps the top-down calibration."""

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from scenemill.store.provenance import SceneLayout
from scenemill.train.fol.probability import log_not
from scenemill.train.reasoner.concepts.table import NONE, ConceptTable
from scenemill.train.reasoner.modeling.base import Reasoner
from scenemill.train.reasoner.modeling.program_lstm import ProgramReader
from scenemill.train.reasoner.settings import ReasonerSettings


class Fol(Reasoner):
    """It embeds each object and each pair once, for all concepts."""

    def __init__(
        self, table: ConceptTable, settings: ReasonerSettings, layout: SceneLayout
    ) -> None:
        super().__init__(table, settings, layout, object_mappings=1, pair_mappings=1)
        self.top_down = ProgramReader(table, settings, 3) if settings.top_down else None
        if self.top_down:  # it starts by changing nothing
            nn.init.zeros_(self.top_down.output.weight)
            nn.init.zeros_(self.top_down.output.bias)
        self.members = np.full((len(table.members), max(map(len, table.members))), NONE)
        for row, concepts in zip(self.members, table.members, strict=True):
            row[: len(concepts)] = concepts


def calibrated(attention: Tensor, numbers: Tensor) -> Tensor:
    """`c a^w / (c a^w + d (1 - c) (1 - a)^v)` for log-attention (S, K, N), in log space.

    c and d act only through `log(c / (d (1 - c)))`. `numbers` (S, 3) are that, log w and log v.
    """
    odds, log_w, log_v = numbers[:, :, None, None].unbind(1)
    return functional.logsigmoid(odds + log_w.exp() * attention - log_v.exp() * log_not(attention))
