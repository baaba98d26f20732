"""The shards stage: train and val as integers, joined to their scenes by row."""

from functools import partial
from pathlib import Path

import numpy as np

from scenemill.io.files import read_json, write_json
from scenemill.pipelines.engine.jobs import Shards, Task, Written, write_shards
from scenemill.pipelines.stages.context import StageContext
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.question import ProgramQuestion, Split
from scenemill.schema.vocabulary import Ontology, Vocabulary
from scenemill.store import tables
from scenemill.store.dataset import Figures
from scenemill.store.examples import CONCEPT_TABLE, Examples, examples_table, write_examples
from scenemill.store.records import read_records
from scenemill.store.scenes import SceneStore
from scenemill.store.shards import ShardWriter, sorted_by_unique_key
from scenemill.train.reasoner.concepts.encoding import Encoder
from scenemill.train.reasoner.concepts.table import ConceptTable, can_answer
from scenemill.train.reasoner.concepts.tabulate import Tally, build_table, tally
from scenemill.train.reasoner.shard_folder import record_join

_SPLITS: tuple[Split, ...] = ("train", "val")
_TALLIES = "tallies"
_QUESTIONS_A_SECOND = 50_000  # on one core, in each of the two passes


def split(context: StageContext) -> Shards:
    """Builds the concept table from train alone, then encodes both splits with it."""
    programs, scenes = context.inputs["programs"], context.inputs["scenes"].folder.absolute()
    seconds = programs.rows(tables.questions("train")) / _QUESTIONS_A_SECOND
    table = _concept_table(context, seconds)
    table_path = (context.folder / CONCEPT_TABLE).absolute()
    write_json(table_path, table, indent=0)
    # The ids are all that workers need of the store, which on object storage they would fetch.
    image_ids = (context.scratch / "image_ids.json").absolute()
    write_json(image_ids, list(store := SceneStore(scenes)), indent=-1)
    record_join(context.folder, store)
    tasks: dict[str, Task] = {
        f"{split}-{path.stem}": partial(_encode, path.absolute(), split, table_path, image_ids)
        for split in _SPLITS
        for path in programs.paths(tables.questions(split))
    }
    return Shards("shards", context.folder, tasks, seconds)


def finish(context: StageContext, written: Written) -> Figures:
    """Raises InputError if nothing is left to train on."""
    rows, scenes = written.rows, context.inputs["scenes"].folder
    if not rows[examples_table("train")]:
        raise InputError(
            f"{scenes}: no training question has a program, an answer and a scene here"
        )
    figures: Figures = {split: rows[examples_table(split)] for split in _SPLITS}
    return figures | {
        "concepts": len(read_json(context.folder / CONCEPT_TABLE, ConceptTable).concepts)
    }


def _concept_table(context: StageContext, seconds: float) -> ConceptTable:
    folder = context.inputs["vocabulary"].folder
    vocabulary = read_json(folder / tables.VOCABULARY, Vocabulary)
    ontology = read_json(folder / tables.ONTOLOGY, Ontology)
    paths = context.inputs["programs"].paths(tables.questions("train"))
    tasks: dict[str, Task] = {path.stem: partial(_tally, path.absolute()) for path in paths}
    shards = Shards("concepts", context.scratch / _TALLIES, tasks, seconds)
    files = write_shards(shards, context.execution).files.get(_TALLIES, ())
    return build_table(vocabulary, ontology, [read_json(path, Tally) for path in files])


def _tally(path: Path, writer: ShardWriter) -> None:
    write_json(writer.file(_TALLIES, ".json", 1), tally(read_records(path, ProgramQuestion)), -1)


def _encode(path: Path, split: Split, table: Path, image_ids: Path, writer: ShardWriter) -> None:
    rows = {image_id: row for row, image_id in enumerate(read_json(image_ids, list[str]))}
    source = tables.questions(split)
    questions = read_records(path, ProgramQuestion)
    kept = []
    for question in sorted_by_unique_key(questions, "question_id", source):
        if reason := _fault(question, split, rows):
            writer.rejects.append(Reject(source, question.question_id, reason, question.image_id))
        else:
            kept.append(question)
    writer.count("questions", len(questions))
    encoder = Encoder(read_json(table, ConceptTable))
    examples = Examples(
        encoder.programs([question.program for question in kept]),
        np.array([rows[question.image_id] for question in kept]),
        encoder.answers([question.answer for question in kept]),
        np.array([question.balanced for question in kept]),
    )
    write_examples(writer, split, [question.question_id for question in kept], examples)


def _fault(question: ProgramQuestion, split: Split, scene_rows: dict[str, int]) -> str | None:
    if not question.program:
        return "no program"
    if not question.answer:
        return "no answer"
    # In val such a question stays, and counts as wrong.
    if split == "train" and not can_answer(question.program, question.answer):
        return "an answer that its program cannot give"
    return None if question.image_id in scene_rows else "no scene"
