"""The load of the reasoner benchmark: programs spread at random over generated scenes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scenemill.featurize.vocabulary import build_vocabulary
from scenemill.featurize.vocabulary.lemmas import name_lemma
from scenemill.featurize.vocabulary.mining import mine_ontology
from scenemill.featurize.vocabulary.settings import VocabularySettings
from scenemill.io.files import write_json
from scenemill.parse.gqa import convert
from scenemill.schema.question import ProgramQuestion, Question
from scenemill.schema.scene import Scene
from scenemill.schema.vocabulary import Vocabulary
from scenemill.sources.gqa import read_questions
from scenemill.sources.sample.dataset import write_sample
from scenemill.sources.sample.settings import SampleSettings
from scenemill.store.dataset import Dataset
from scenemill.store.examples import CONCEPT_TABLE, Examples, write_examples
from scenemill.store.scenes.writing import describe_store, write_scenes
from scenemill.store.shards import ShardWriter, shard_name
from scenemill.train.reasoner.concepts.encoding import Encoder
from scenemill.train.reasoner.concepts.table import can_answer
from scenemill.train.reasoner.concepts.tabulate import build_table, tally

_SCENES_PER_SHARD = 500
_QUESTIONS_PER_SCENE = 3


def published_size_vocabulary() -> Vocabulary:
    """1313 classes and 622 attributes, with made-up names."""
    sizes = VocabularySettings()
    counts = ({f"{kind}{i}": 1 for i in range(sizes.classes)} for kind in ("name", "quality"))
    return build_vocabulary(*counts, {}, sizes)


def write_random_scenes(folder: Path, count: int, objects: int) -> None:
    """A dense symbolic store. The values, which cannot change a time, repeat in each shard."""
    vocabulary, rng = published_size_vocabulary(), np.random.default_rng(0)
    size = len(vocabulary.classes) + len(vocabulary.attributes)
    vectors = (rng.random((_SCENES_PER_SHARD, objects, size), np.float32) / 500).astype(np.float16)
    corners = rng.uniform(0, 250, (_SCENES_PER_SHARD, objects, 2))
    boxes = np.concatenate([corners, corners + rng.uniform(20, 250, corners.shape)], -1)
    describe_store(folder, "symbolic", size, vocabulary)
    for index, start in enumerate(range(0, count, _SCENES_PER_SHARD)):
        made = zip(range(start, count), boxes, vectors, strict=False)
        scenes = [Scene(f"{i:07d}", 500, 500, own, np.ones(objects), v) for i, own, v in made]
        writer = ShardWriter(folder, shard_name(index))
        write_scenes(writer, scenes, parquet=False)
        writer.finish()
    Dataset.seal(folder, {}, 0)


def generated_questions(folder: Path) -> list[Path]:
    """The training questions of a small synthetic sample."""
    write_sample(folder, SampleSettings(images=200))
    return [folder / "gqa" / "questions" / "train_balanced_questions.json"]


def write_shards(folder: Path, files: Sequence[Path], scenes: int) -> Dataset:
    """As the shards stage writes them, each program many times and on scenes drawn at random."""
    raw = [one for path in files for one in read_questions(path) if isinstance(one, Question)]
    converted = (
        ProgramQuestion(
            q.question_id, q.image_id, q.text, q.answer, convert(q.semantic, name_lemma)
        )
        for q in raw
    )
    questions = [q for q in converted if can_answer(q.program, q.answer)]
    table = build_table(published_size_vocabulary(), mine_ontology(raw), [tally(questions)])
    encoder, rng = Encoder(table), np.random.default_rng(0)
    rows = rng.integers(len(questions), size=scenes * _QUESTIONS_PER_SCENE)
    examples = Examples(
        encoder.programs([question.program for question in questions]).take(rows),
        rng.permutation(len(rows)) % scenes,
        encoder.answers([question.answer for question in questions])[rows],
        np.ones(len(rows), bool),
    )
    write_json(folder / CONCEPT_TABLE, table)
    writer = ShardWriter(folder, shard_name(0))
    write_examples(writer, "train", list(map(str, range(len(rows)))), examples)
    writer.finish()
    return Dataset.seal(folder, {}, 0)
