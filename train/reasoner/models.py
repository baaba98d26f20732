"""The reasoner that the settings name."""

import torch
from torch import Tensor

from scenemill.featurize.vocabulary.settings import WordVectorSettings
from scenemill.featurize.vocabulary.word_vectors import word_vectors
from scenemill.store.examples import Programs
from scenemill.store.provenance import SceneLayout
from scenemill.train.cco import executor as cco_executor
from scenemill.train.cco.model import Cco
from scenemill.train.fol import executor as fol_executor
from scenemill.train.fol.model import Fol
from scenemill.train.reasoner.concepts.table import ConceptTable
from scenemill.train.reasoner.modeling.base import Outcome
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
def widened(model: Model, table: ConceptTable, source: WordVectorSettings) -> Model:
    """The trained model for a table with more concepts, which start from their word vectors."""
    settings, known = model.settings, len(model.table.concepts)
    words = [concept.term.word for concept in table.concepts[known:]]
    wider = build_model(table, settings, model.layout)
    take_over(wider, model.state_dict())
    # A made-up vector's length must not depend on the other words. With no source, it does not.
    length = float(model.concepts.length) if source.source else None
    vectors = word_vectors(words, source, settings.embedding_size, length)
    wider.concepts.vectors[known:] = torch.from_numpy(vectors)
    return wider.to(model.concepts.vectors.device).eval()


def take_over(model: Model, weights: dict[str, Tensor]) -> None:
    """Copies each tensor into the start of the model's own, which may be longer on any side."""
    own = model.state_dict()
    for name, trained in weights.items():
        own[name][tuple(map(slice, trained.shape))] = trained
