"""The reasoner stage: trains CCO on the shards and their scenes."""

from msgspec.structs import replace

from scenemill.pipelines.job import Job
from scenemill.store.dataset import Figures
from scenemill.store.examples import CONCEPT_TABLE, read_examples
from scenemill.store.files import read_json
from scenemill.store.scenes import SceneStore
from scenemill.train.reasoner.concepts import ConceptTable
from scenemill.train.reasoner.saved import save_reasoner
from scenemill.train.reasoner.scenes import require_layout
from scenemill.train.reasoner.training import choose_validation, train_reasoner


def run(job: Job) -> Figures:
    """Leaves the model of the best epoch, and reports its accuracy on what chose it."""
    settings, shards = job.recipe.reasoner, job.inputs["shards"]
    store = SceneStore(job.inputs["scenes"].folder)
    table = read_json(shards.folder / CONCEPT_TABLE, ConceptTable)
    layout = replace(store.layout, vocabulary=table.vocabulary)
    require_layout(store.layout, store.folder, layout, str(shards.folder / CONCEPT_TABLE))
    train, val, judge = choose_validation(
        read_examples(shards, "train"), read_examples(shards, "val"), settings
    )
    model, history = train_reasoner(table, train, val, store, settings, job.scratch)
    save_reasoner(job.folder, model, history)
    return {"epochs": len(history.scores), f"accuracy on {judge}": round(history.best[1], 2)}
