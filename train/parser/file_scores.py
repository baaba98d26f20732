"""Tests a trained parser and its question writer on a question file."""

from itertools import batched
from pathlib import Path
from typing import Any

from scenemill.parse.generator.writer import QuestionWriter
from scenemill.parse.seq2graph.words import split_words
from scenemill.progress import progress_bar
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.program import Program, linearize
from scenemill.train.parser.gold_programs import (
    count_questions,
    count_reasons,
    read_gold_programs,
    require_programs,
)
from scenemill.train.parser.scoring import Scorecard, round_trip_shares, round_trips
from scenemill.train.parser.seen import digest, read_seen

_CHUNK = 16_384
_ROUND_TRIPS = 10_000


def score_file(path: Path, folder: Path, beam: int) -> dict[str, Any]:
    """The parser's and the writer's figures, for all questions and for those new to training."""
    total = count_questions(path)
    require_programs(path)
    writer, seen = QuestionWriter.load(folder), read_seen(folder)
    rejects: list[Reject] = []
    everything, new = Scorecard(), Scorecard()
    programs: list[Program] = []
    with progress_bar("parser test", total) as show:
        for chunk in batched(read_gold_programs(path, rejects), _CHUNK):
            trees = writer.parser.trees([question.text for question, _ in chunk], beam)
            for ours, (question, gold) in zip(trees, chunk, strict=True):
                everything.add(ours, gold)
                if digest(split_words(question.text)) not in seen:
                    new.add(ours, gold)
            programs += [linearize(gold) for _, gold in chunk[: _ROUND_TRIPS - len(programs)]]
            show(everything.questions + len(rejects))
        if not everything.questions:
            cause = f"{rejects[0].record}: {rejects[0].reason}"
            raise InputError(f"{path}: no question can be scored; the first is {cause}")
        show(total, "round trips")
        trips = round_trips(writer, programs)
    new_trips = [trip for trip, p in zip(trips, programs, strict=True) if digest(p) not in seen]
    return {
        **everything.shares(),
        **round_trip_shares(trips),
        **count_reasons(rejects),
        "new_wordings": new.shares(),
        "new_programs": {"questions": len(new_trips)} | round_trip_shares(new_trips),
        "errors_by_operation": everything.errors(),
    }
