"""The parser stage: trains the parser and the question writer on the train split."""

from scenemill.pipelines.stages.context import StageContext
from scenemill.schema.question import ProgramQuestion, Split
from scenemill.store import tables
from scenemill.store.dataset import Dataset, Figures
from scenemill.store.shards import ShardWriter, shard_name
from scenemill.train.distributed import is_main
from scenemill.train.parser.job import read_examples, train_both
from scenemill.train.parser.selection import Pool, Selection


def run(context: StageContext) -> Figures:
    """Reads the train and val tables of the programs stage, and never another."""
    programs = context.inputs["programs"]
    selection = Selection(_pool(programs, "train"), _pool(programs, "val"), context.recipe.parser)
    figures = train_both(selection, read_examples(selection), context.folder)
    if is_main():
        writer = ShardWriter(context.folder, shard_name(0))
        writer.counts.update(selection.counts)
        writer.rejects += selection.rejects
        writer.finish()
    return figures


def _pool(programs: Dataset, split: Split) -> Pool:
    table = tables.questions(split)
    return Pool(table, programs.rows(table), programs.records(table, ProgramQuestion))
