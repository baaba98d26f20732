"""Checks `scenemill score` against GQA's released evaluator, and times the two.

The evaluator is eval.py of github.com/ronghanghu/gqa_eval_script; it needs tqdm. The questions are
repeated under new ids up to `--count`. Predictions, choices, entailments and attentions are
generated. Every time is a whole command's; at a million questions the evaluator takes about 8 GB.
"""

import json
import random
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer
from measuring import processor, report, time_command

from scenemill.cli.output import JsonFlag
from scenemill.sources.gqa.predictions import write_predictions
from scenemill.train.evaluate.metrics import HEADLINE

SCENEMILL = Path(sys.executable).with_name("scenemill")
TOLERANCE = 0.01
TITLES = {
    "structural type": "structural_type",
    "semantic type": "semantic_type",
    "steps number": "steps",
    "words number": "words",
}
Record = dict[str, Any]


def main(
    questions: Annotated[list[Path], typer.Argument(help="GQA questions with answers.")],
    evaluator: Annotated[Path, typer.Option(help="The released eval.py.")],
    count: Annotated[int | None, typer.Option(help="Repeat the questions up to this many.")] = None,
    noise: Annotated[
        list[float] | None, typer.Option(help="A share of random answers; one run for each.")
    ] = None,
    unbalanced: Annotated[float, typer.Option(help="The share marked as unbalanced.")] = 0,
    scene_graphs: Annotated[Path | None, typer.Option(help="Check grounding too.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """`ours` and `baseline` are the seconds of the last run. Fails if a figure differs."""
    records: dict[str, Record] = {}
    for path in questions:
        records |= json.loads(path.read_bytes())
    differences = []
    with tempfile.TemporaryDirectory() as name:
        folder, generator = Path(name), random.Random(0)
        answers = write_load(list(records.values()), count or len(records), unbalanced, folder)
        files = [f"--{k}={folder / k}.json" for k in ("questions", "choices", "predictions")]
        ours = [SCENEMILL, "score", "--json", *files]
        theirs = [sys.executable, evaluator, "--consistency", *files]
        if scene_graphs:
            write_attentions(folder / "attentions.json", len(answers))
            attentions = f"--attentions={folder}/attentions.json"
            ours += [attentions, f"--scene-graphs={scene_graphs}"]
            theirs += [attentions, f"--scenes={scene_graphs}", "--grounding"]
        for share in noise or [0.4]:
            noisy = [
                generator.choice(answers) if generator.random() < share else a for a in answers
            ]
            pairs = ((f"{number:08}", answer) for number, answer in enumerate(noisy))
            write_predictions(folder / "predictions.json", pairs)
            (fast, found), (slow, printed) = time_command(ours), time_command(theirs)
            differences += compare(json.loads(found), printed)
    result = {
        "ours": fast["seconds"],
        "baseline": slow["seconds"],
        "ratio": round(slow["seconds"] / fast["seconds"], 2),
        "peak_mb": {"ours": fast["peak_mb"], "baseline": slow["peak_mb"]},
        "questions": len(answers),
        "figures_compared": len(differences),
        "largest_difference": round(max(differences), 4),
    }
    report(result | {"device": processor()}, as_json)


def write_load(records: list[Record], count: int, unbalanced: float, folder: Path) -> list[str]:
    """Writes the questions and their choices, and returns the answers."""
    generator = random.Random(1)
    by_group = defaultdict(list)
    for record in records:
        by_group[record["groups"]["global"]].append(record["answer"])

    def question(number: int) -> Record:
        record, copy = records[number % len(records)], number // len(records)
        near = range(number, min(number + len(record["entailed"]), count))
        return record | {
            "imageId": f"{record['imageId']}-{copy}" if copy else record["imageId"],
            "isBalanced": generator.random() >= unbalanced,
            "entailed": [f"{other:08}" for other in near],
        }

    def choices(number: int) -> Record:
        group = by_group[records[number % len(records)]["groups"]["global"]]
        valid = generator.choices(group, k=8)
        return {"valid": valid, "plausible": valid[:3]}

    write_object(folder / "questions.json", map(question, range(count)))
    write_object(folder / "choices.json", map(choices, range(count)))
    return [records[number % len(records)]["answer"] for number in range(count)]


def write_object(path: Path, values: Iterable[Record]) -> None:
    with path.open("wb") as file:
        for number, value in enumerate(values):
            file.write(b'%s"%08d":' % (b"," if number else b"{", number))
            file.write(msgspec.json.encode(value))
        file.write(b"}")


def write_attentions(path: Path, count: int) -> None:
    generator = random.Random(2)
    rows = [
        {
            "questionId": f"{number:08}",
            "attention": [[generator.random() ** 4 / 10 for _ in range(7)] for _ in range(7)],
        }
        for number in range(count)
    ]
    path.write_bytes(msgspec.json.encode(rows))


def compare(ours: Record, printed: str) -> Iterator[float]:
    """How far each of our figures is from the one that the evaluator printed."""
    expected: dict[tuple[str, ...], float] = {}
    section = ""
    for line in printed.splitlines():
        if title := re.fullmatch(r"Accuracy / (.*):", line):
            section = TITLES[title[1]]
        elif group := re.fullmatch(r"  (\w+): ([\d.]+)% \((\d+) questions\)", line):
            expected[section, group[1], "accuracy"] = float(group[2])
            expected[section, group[1], "questions"] = float(group[3])
        elif metric := re.match(r"(\w+): ([\d.]+)", line):
            expected[metric[1].lower(),] = float(metric[2])
    found: dict[tuple[str, ...], float] = {
        (name,): ours[name] for name in HEADLINE if ours[name] is not None
    }
    for section, groups in ours["accuracy_by"].items():
        found |= {(section, k, part): v for k, group in groups.items() for part, v in group.items()}
    for key in found.keys() | expected.keys():
        difference = abs(found.get(key, float("inf")) - expected.get(key, -1))
        if difference > TOLERANCE:
            raise SystemExit(f"{key}: ours is {found.get(key)}, and theirs {expected.get(key)}")
        yield difference


if __name__ == "__main__":
    typer.run(main)
