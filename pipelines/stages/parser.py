"""The parser stage: trains the parser on the train split's questions and programs."""

from scenemill.pipelines.job import Job
from scenemill.schema.errors import InputError
from scenemill.store.dataset import Figures
from scenemill.store.shards import ShardWriter, shard_name
from scenemill.train.parser.examples import Examples
from scenemill.train.parser.job import train_parser
from scenemill.train.parser.selection import Selection


def run(job: Job) -> Figures:
    """Leaves a folder that `Parser.load` reads."""
    settings = job.recipe.parser
    selection = Selection(job.inputs["programs"], settings)
    examples = Examples(selection.training())
    if not examples:
        raise InputError("parser: no train question has both a text and a program to learn from")
    history = train_parser(examples, selection.validation, settings, job.folder, job.scratch)

    writer = ShardWriter(job.folder, shard_name(0))
    writer.counts.update(selection.counts)
    writer.rejects += selection.rejects
    writer.finish()

    figures: Figures = {"questions": len(examples)}
    if selection.validation:
        part = "val" if selection.validated_on == "val" else "held_back"
        figures[f"{part}_exact_match"] = round(history.best[1], 2)
    return figures
