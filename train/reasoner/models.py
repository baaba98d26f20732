"""The reasoner that the settings name."""

import torch

from scenemill.schema.errors import InputError
from scenemill.store.examples import Programs
from scenemill.store.scenes import SceneLayout
from scenemill.train.cco import executor as cco_executor
from scenemill.train.cco.model import Cco
from scenemill.train.fol import executor as fol_executor
from scenemill.train.fol.model import Fol
from scenemill.train.reasoner.concepts import ConceptTable
from scenemill.train.reasoner.model import Outcome
from scenemill.train.reasoner.scenes import SceneBatch
from scenemill.train.reasoner.settings import ReasonerSettings

Model = Cco | Fol


def build_model(table: ConceptTable, settings: ReasonerSettings, layout: SceneLayout) -> Model:
    """Untrained, and without word vectors."""
    return (Cco if settings.model == "cco" else Fol)(table, settings, layout)


def execute(model: Model, programs: Programs, scenes: SceneBatch) -> Outcome:
    """Runs program i on scene i."""
    if isinstance(model, Cco):
        return cco_executor.execute(model, programs, scenes)
    return fol_executor.execute(model, programs, scenes)


@torch.no_grad()
def widened(model: Model, table: ConceptTable) -> Model:
    """The trained model for a table with more concepts, which start from their word vectors."""
    glove = model.settings.word_vectors.glove
    if glove and not glove.is_file():
        word = table.concepts[len(model.table.concepts)].term.word
        raise InputError(f"{glove}: no such file, and the new concept {word!r} needs its vectors")
    wider = build_model(table, model.settings, model.layout)
    wider.start_from_words()
    fresh = wider.state_dict()
    for name, trained in model.state_dict().items():
        fresh[name][tuple(map(slice, trained.shape))] = trained
    return wider.to(model.concepts.vectors.device).eval()
