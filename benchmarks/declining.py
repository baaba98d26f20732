"""How often `ask` declines questions that it cannot answer, and real ones that it should answer.

python benchmarks/declining.py RUN --json

RUN is an evaluated run on real GQA. Each question of unanswerable.toml is asked of one of the
split's images, drawn at random. An absent object is one that none of the image's questions names.
"""

import random
import tomllib
from collections import Counter, defaultdict
from pathlib import Path

import typer
from measuring import report

from scenemill.cli.output import JsonFlag
from scenemill.pipelines.analysis.asking import explain_answers
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.schema.question import Question
from scenemill.train.evaluate.explanation import Explanation
from scenemill.train.evaluate.marks import percent

UNANSWERABLE = Path(__file__).with_name("unanswerable.toml")


def main(run: Path, train: bool = False, as_json: JsonFlag = False) -> None:
    """Prints percentages. `--train` takes train's images and questions, to tune on."""
    trained, by_image = TrainedRun.open(run), defaultdict(list)
    for question in trained.balanced("train" if train else "testdev"):
        by_image[question.image_id].append(question)

    def asked(image_id: str, texts: list[str]) -> list[Explanation]:
        scene = trained.store[image_id]
        return explain_answers(trained, texts, scene, trained.labels(scene), may_decline=True)

    rng, declined, answers = random.Random(0), defaultdict(list), []
    for kind, texts in tomllib.loads(UNANSWERABLE.read_text("utf-8")).items():
        for name, text in texts.items() if kind == "absent_objects" else ((None, t) for t in texts):
            images = [key for key, own in by_image.items() if not (name and _named(name, own))]
            image_id = rng.choice(sorted(images))
            declined[kind].append(bool(asked(image_id, [text])[0].declined))
            if name:
                answers.append(asked(image_id, [f"Is there a {name}?"])[0].answer)
    real = [
        pair
        for image_id, own in by_image.items()
        for pair in zip(own, asked(image_id, [question.text for question in own]), strict=True)
    ]
    refused = [(question, found) for question, found in real if found.declined]
    result = {
        "unanswerable, declined": percent([each for own in declined.values() for each in own]),
        "by kind": {kind: percent(own) for kind, own in declined.items()},
        "is there an absent one? no": percent([answer == "no" for answer in answers]),
        "real, declined": 100 * len(refused) / len(real),
        "by reason": Counter(str(found.declined).partition(" '")[0] for _, found in refused),
        "accuracy where answered": percent([f.answer == q.answer for q, f in real if f.answer]),
        "where declined": percent([f.alternatives[0].answer == q.answer for q, f in refused]),
    }
    report(result, as_json)


def _named(name: str, questions: list[Question]) -> bool:
    return any(name in f"{q.text} {q.answer} {q.semantic}".lower() for q in questions)


if __name__ == "__main__":
    typer.run(main)
