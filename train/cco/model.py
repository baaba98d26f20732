"""CCO's parameters. executor.py runs programs with them."""

import torch
from torch import Tensor, nn

from scenemill.schema.program import POSITIONS, Operation
from scenemill.store.provenance import SceneLayout
from scenemill.train.cco.calibration import Likeness
from scenemill.train.cco.evidence import SceneEvidence
from scenemill.train.reasoner.concepts.encoding import OPERATIONS
from scenemill.train.reasoner.concepts.table import (
    COMMON_CATEGORIES,
    RELATION_CATEGORIES,
    ConceptTable,
)
from scenemill.train.reasoner.modeling.base import Reasoner, member_mask
from scenemill.train.reasoner.modeling.program_lstm import ProgramReader
from scenemill.train.reasoner.settings import ReasonerSettings

_OPEN_GATE = 4.0
_FIRST_LOG_SCALE = 0.7
_SHARP_SELECT = 2.5  # one box with the label then outweighs dozens without it


class Cco(Reasoner):
    """It maps objects for each category, and pairs for each type of relation."""

    members: Tensor
    common: Tensor

    def __init__(
        self, table: ConceptTable, settings: ReasonerSettings, layout: SceneLayout
    ) -> None:
        super().__init__(table, settings, layout, len(table.categories), len(RELATION_CATEGORIES))
        self.first_type = min(map(table.categories.index, RELATION_CATEGORIES.values()))
        self.likeness = Likeness(table)
        self.weights = (
            ProgramReader(table, settings, 1) if settings.merges == "calibrated" else None
        )
        # It sharpens all steps at once, so that their weights need not all rise to their ceiling.
        scaled = self.weights and settings.learn_weight_scale
        self.log_weight_scale = nn.Parameter(torch.tensor(_FIRST_LOG_SCALE)) if scaled else None
        to_scene = self.ties and settings.tie_to_labels == "scene"
        self.evidence = SceneEvidence(table) if to_scene else None
        self.itself = nn.Parameter(torch.tensor(-4.0))  # an object's score as related to itself
        self.register_buffer("members", member_mask(table), persistent=False)
        common = torch.tensor(list(map(table.categories.index, COMMON_CATEGORIES)))
        self.register_buffer("common", common, persistent=False)

    @torch.no_grad()
    def start_from_words(self) -> None:
        """With ties, a category's gate also starts open to its own labels only, if it has any."""
        super().start_from_words()
        if not self.ties:
            return
        if self.evidence:
            self.ties.scales[OPERATIONS.index(Operation.SELECT), 0] = _SHARP_SELECT
        table = self.table
        for gate, name, own in zip(
            self.objects.gates, table.categories, table.members, strict=True
        ):
            columns = [column for member in own for column in table.concepts[member].columns]
            if columns or name in POSITIONS:
                gate[:] = -_OPEN_GATE
                gate[columns] = _OPEN_GATE

    def scalars(self) -> list[nn.Parameter]:
        evidence = self.evidence.parameters() if self.evidence else ()
        scale = () if self.log_weight_scale is None else (self.log_weight_scale,)
        return [*super().scalars(), self.itself, self.likeness.log_scales, *evidence, *scale]
