"""Trains a parser and its question writer, and writes their folder."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from statistics import fmean

import torch

from scenemill.io.files import write_json
from scenemill.io.paths import remove_tree
from scenemill.parse.generator.writer import WRITER, QuestionWriter
from scenemill.parse.seq2graph.folder import WEIGHTS
from scenemill.parse.seq2graph.parser import Parser
from scenemill.progress import progress_bar
from scenemill.schema.errors import InputError
from scenemill.schema.question import ProgramQuestion
from scenemill.store.dataset import Figures
from scenemill.store.shards import SCRATCH
from scenemill.train.distributed import is_main
from scenemill.train.parser.examples.parsing import ParsingExamples
from scenemill.train.parser.examples.synonyms import mine_synonyms
from scenemill.train.parser.examples.writing import WritingExamples
from scenemill.train.parser.fitting import fit_network
from scenemill.train.parser.scoring import exact_match, round_trips
from scenemill.train.parser.seen import write_seen
from scenemill.train.parser.selection import Selection
from scenemill.train.parser.settings import ParserTraining
from scenemill.train.parser.start import initial_parser

HISTORY = "history.json"
SETTINGS = "training.json"

_FINISHED = f"{SCRATCH}/parser-finished.json"  # so a resume goes straight to the writer
_MINED_QUESTIONS = 50_000

BothExamples = tuple[ParsingExamples, WritingExamples]


def read_examples(selection: Selection) -> BothExamples:
    """Raises InputError if either model would have nothing to learn from."""
    with progress_bar("parser's examples", selection.train.rows) as show:
        parsing, writing = make_examples(selection.training(show if is_main() else None))
    if not parsing:
        cause = "no train question has both a text and a program to learn from"
        raise InputError(f"{selection.train.source}: {cause}")
    if not writing:
        cause = "no train question has the concepts of its program among its words"
        raise InputError(f"{selection.train.source}: {cause}")
    return parsing, writing


def train_both(selection: Selection, examples: BothExamples, folder: Path) -> Figures:
    """Leaves a folder that `Parser.load` and `QuestionWriter.load` read. It can be resumed."""
    settings, (parsing, writing) = selection.settings, examples
    parser = train_parser(parsing, selection.validation, settings, folder)
    writer = train_writer(writing, parser, settings, folder)
    if not is_main():
        return {}
    write_seen(folder, selection.seen)
    writer.save(folder)
    remove_tree(folder / WRITER / SCRATCH)
    figures: Figures = {"questions": len(parsing)}
    if validation := selection.validation:
        part = "val" if selection.validated_on == "val" else "held_back"
        trips = round_trips(writer, [question.program for question in validation])
        figures[f"{part}_exact_match"] = round(exact_match(parser, validation), 2)
        figures[f"{part}_round_trip"] = round(100 * fmean(helped for helped, _ in trips), 2)
    return figures


def make_examples(questions: Iterable[ProgramQuestion]) -> BothExamples:
    """The examples of both models, in one pass."""
    questions = iter(questions)
    first = list(islice(questions, _MINED_QUESTIONS))
    synonyms = mine_synonyms(first)
    parsing, writing = ParsingExamples(synonyms), WritingExamples(synonyms)
    for question in chain(first, questions):
        parsing.add(question)
        writing.add(question)
    return parsing, writing


def train_parser(
    examples: ParsingExamples,
    validation: Sequence[ProgramQuestion],
    settings: ParserTraining,
    folder: Path,
) -> Parser:
    """Leaves in `folder` the checkpoint that is best on `validation`; with none, the last."""
    if (folder / _FINISHED).is_file():
        return Parser.load(folder)
    parser, size = initial_parser(examples, settings), settings.size(len(examples))
    validate = partial(exact_match, parser, validation) if validation else None
    history = fit_network("parser", parser.network, examples, settings, size, folder, validate)
    if not is_main():
        return parser
    (folder / WRITER / WEIGHTS).unlink(missing_ok=True)  # that of an earlier parser
    parser.save(folder)
    used = settings.model_copy(update=size._asdict())
    write_json(folder / SETTINGS, used.model_dump(exclude={"word_vectors", "pretrained_folder"}))
    write_json(folder / HISTORY, history)
    write_json(folder / _FINISHED, True)
    return parser


def train_writer(
    examples: WritingExamples, parser: Parser, settings: ParserTraining, folder: Path
) -> QuestionWriter:
    """A network of the parser's kind, trained alike, the other way round."""
    torch.manual_seed(settings.seed)
    size = settings.size(len(examples))
    writer = QuestionWriter(size.architecture, examples.wordings(), parser)
    fit_network("writer", writer.network, examples, settings, size, folder / WRITER)
    return writer
