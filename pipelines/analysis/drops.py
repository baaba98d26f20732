"""How a run's accuracy falls as its questions are perturbed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain

from msgspec import Struct

from scenemill.pipelines.analysis.perturbing import Cut, Variant
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.schema.question import Question
from scenemill.train.evaluate.shortening import REMOVABLE

SETS = ("all", "easy", "hard")


class Drop(Struct):
    """One cut. Shares are in percent, and drops in points below the unchanged questions."""

    threshold: str
    changed: int  # questions
    removed: float | None  # the share of the removable steps that are gone
    parsed_back: float | None  # the share of new wordings that the parser reads as their program
    accuracy: dict[str, float | None]  # by set, from the questions' words
    drop: dict[str, float | None]
    drop_from_programs: float | None  # of all, with no generator and no parser in between
    share: int | None = None  # that the threshold was chosen to remove


class DropTally:
    """Adds up batches of perturbed questions."""

    def __init__(self, run: TrainedRun, cuts: Sequence[Cut]) -> None:
        self._run, self._cuts = run, cuts
        self._counts: list[Counter[str]] = [Counter() for _ in cuts]

    @property
    def scored(self) -> int:
        """How many questions have been answered."""
        return self._counts[0]["all"]

    def add(self, variants: Sequence[list[Variant]]) -> None:
        """Counts what changed."""
        for column, counts in enumerate(self._counts):
            counts["steps"] += sum(
                s.operation in REMOVABLE for r in variants for s in r[column].program
            )
        changed = [
            (column, v) for row in variants for column, v in enumerate(row) if v is not row[0]
        ]
        parsed = self._run.parse([variant.text for _, variant in changed])
        for (column, variant), program in zip(changed, parsed, strict=True):
            self._counts[column].update(changed=1, parsed_back=int(program == variant.program))

    def score(
        self,
        questions: Sequence[Question],
        variants: Sequence[list[Variant]],
        easy: Mapping[str, bool] | None,
    ) -> None:
        """Answers every variant. `easy` says, by id, whether a base model was right."""
        every = list(chain.from_iterable(variants))
        images = [question.image_id for question in questions for _ in self._cuts]
        programs = self._run.parse([v.text for v in every]) + [v.program for v in every]
        answers = self._run.execute(programs, images * 2)
        from_words, from_programs = iter(answers), iter(answers[len(every) :])
        for question in questions:
            sets = ["all", "easy" if easy[question.question_id] else "hard"] if easy else ["all"]
            for counts in self._counts:
                counts.update(sets)
                if next(from_words) == question.answer:
                    counts.update(f"{name} right" for name in sets)
                counts["programs right"] += next(from_programs) == question.answer

    def drops(self, scored: bool = True) -> list[Drop]:
        """A row for each cut. Unless `scored`, the accuracies are absent."""
        first = self._counts[0]
        sizes = {name: first[name] if scored else 0 for name in SETS}
        return [
            Drop(
                f"{cut.threshold:g}",
                counts["changed"],
                _share(first["steps"] - counts["steps"], first["steps"]),
                _share(counts["parsed_back"], counts["changed"]),
                {name: _share(counts[f"{name} right"], size) for name, size in sizes.items()},
                {
                    name: _share(first[f"{name} right"] - counts[f"{name} right"], size)
                    for name, size in sizes.items()
                },
                _share(first["programs right"] - counts["programs right"], sizes["all"]),
                cut.share,
            )
            for cut, counts in zip(self._cuts, self._counts, strict=True)
        ]


def _share(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None
