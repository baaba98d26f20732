"""The reasoner stage: trains CCO or ∇-FOL on the shards and their scenes."""

from scenemill.pipelines.stages.context import StageContext
from scenemill.store.dataset import Figures
from scenemill.store.examples import read_examples
from scenemill.store.scenes import SceneStore
from scenemill.train import distributed
from scenemill.train.reasoner.phases import phases_of
from scenemill.train.reasoner.saved import save_reasoner
from scenemill.train.reasoner.shard_folder import read_concept_table
from scenemill.train.reasoner.training import choose_validation, train_reasoner


def run(context: StageContext) -> Figures:
    """Leaves the model of the best epoch, and reports its accuracy on what chose it."""
    settings, shards = context.recipe.reasoner, context.inputs["shards"]
    store = SceneStore(context.inputs["scenes"].folder)
    table = read_concept_table(shards, store)
    splits = read_examples(shards, "train"), read_examples(shards, "val")
    train, val, judge = choose_validation(*splits, settings, bool(context.recipe.trains_on_val))
    model, history = train_reasoner(table, train, val, store, settings, context.scratch)
    if distributed.is_main():
        save_reasoner(context.folder, model, history)
    return {
        "trained on": max(int(phase.chosen.sum()) for phase in phases_of(train, settings)),
        "epochs": len(history.scores),
        f"accuracy on {judge}": round(history.best[1], 2),
    }
