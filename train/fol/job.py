"""The perfect model on a file of questions. Graphs are held in memory; questions stream."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import batched
from pathlib import Path

import pyarrow as pa
from msgspec import Struct, field

from scenemill.featurize.vocabulary.lemmas import name_lemma
from scenemill.featurize.vocabulary.mining import ontology_from_tallies
from scenemill.featurize.vocabulary.tallies import add_up, tally_questions
from scenemill.io.files import replacing
from scenemill.parse.gqa import convert
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.graph import SceneGraph
from scenemill.schema.program import ProgramError
from scenemill.schema.question import GqaStep, Question
from scenemill.schema.vocabulary import Ontology
from scenemill.sources.gqa import read_graphs, read_questions
from scenemill.sources.gqa.predictions import write_predictions
from scenemill.sources.gqa.steps import without_ids
from scenemill.store.records import to_table
from scenemill.train.fol.perfect import NO_ANSWER, Problem, answer

MOST_OBJECTS = 500
"""A relation is held for every pair of objects, in each question of a batch."""

_BATCH = 256
_MINING_BATCH = 16384


class Outcome(Struct):
    """Every question is `answered` or counted in `unanswered`, under its reason."""

    answered: int = 0
    unanswered: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = {}  # the first for each reason
    graph_rejects: int = 0  # graphs, objects and relations that could not be read


def answer_file(questions: Path, graphs: Path, ontology: Ontology | None, out: Path) -> Outcome:
    """Writes a prediction for every question. Raises InputError if none could be answered.

    Without an ontology, one is mined from the wording of the programs.
    """
    outcome = Outcome()
    with replacing(out) as temporary:
        next(iter(read_questions(questions)), None)  # a wrong file fails before the long reading
        by_image = {}
        for graph in read_graphs(graphs):
            if isinstance(graph, Reject):
                outcome.graph_rejects += 1
            else:
                by_image[graph.image_id] = graph
        ontology = ontology or mine_from_wording(questions)
        write_predictions(temporary, _predictions(questions, by_image, ontology, outcome))
        if not outcome.answered:
            cause = "; ".join(outcome.examples.values()) or "it holds none"
            raise InputError(f"{questions}: no question can be answered from {graphs}: {cause}")
    return outcome


def mine_from_wording(questions: Path) -> Ontology:
    """The ontology that the programs spell out. The miner is shown no answer and no id."""
    parts: dict[str, list[pa.Table]] = defaultdict(list)
    for batch in batched(_blinded(read_questions(questions)), _MINING_BATCH):
        for kind, tally in tally_questions(to_table(batch, Question), None).items():
            parts[kind] = [add_up([*parts[kind], tally])]
    return ontology_from_tallies({kind: tally for kind, (tally,) in parts.items()})


def _blinded(records: Iterable[Question | Reject]) -> Iterator[Question]:
    for record in records:
        if isinstance(record, Question):
            semantic = [
                GqaStep(step.operation, without_ids(step.operation, step.argument), ())
                for step in record.semantic
            ]
            yield Question("", "", "", semantic=tuple(semantic))


def _predictions(
    path: Path, graphs: dict[str, SceneGraph], ontology: Ontology, outcome: Outcome
) -> Iterator[tuple[str, str]]:
    for batch in batched(read_questions(path), _BATCH):
        posed = [_pose(record, graphs, path.name) for record in batch]
        answers = iter(answer([one for one in posed if isinstance(one, Problem)], ontology))
        for record, one in zip(batch, posed, strict=True):
            if isinstance(one, Reject):
                outcome.unanswered[one.reason] += 1
                example = ": ".join(filter(None, [one.record, one.reason, one.detail]))
                outcome.examples.setdefault(one.reason, example)
                yield one.record, NO_ANSWER
            elif isinstance(record, Question):
                outcome.answered += 1
                yield record.question_id, next(answers)


def _pose(
    question: Question | Reject, graphs: dict[str, SceneGraph], source: str
) -> Problem | Reject:
    if isinstance(question, Reject):
        return question
    if question.image_id not in graphs:
        return Reject(source, question.question_id, "no scene graph", f"image {question.image_id}")
    if len(graphs[question.image_id].objects) > MOST_OBJECTS:
        reason = f"a scene graph of over {MOST_OBJECTS} objects"
        return Reject(source, question.question_id, reason, f"image {question.image_id}")
    try:
        program = convert(question.semantic, name_lemma)
    except ProgramError as error:
        return Reject(source, question.question_id, error.reason, error.detail)
    return Problem(question.text, program, graphs[question.image_id])
