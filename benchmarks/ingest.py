"""Times ingest plus vocabulary, and programs, beside plain `json.load` scripts.

The load is a synthetic sample. At scale 1 its Visual Genome has the real 108,077 images and
2.5 M objects, and its GQA has the same graphs again and 1.08 M questions. That takes about 7 GB
of disk, and the baseline 10 GB of memory. Every time is a whole command's, start-up included.
"""

import filecmp
import json
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer
from measuring import processor, report, time_command

from scenemill.cli.output import JsonFlag
from scenemill.pipelines.engine.execution import Execution
from scenemill.recipe import Recipe, dump_recipe
from scenemill.sources.discovery import find_gqa, find_visual_genome
from scenemill.sources.json_spans import split_records, stream_spans
from scenemill.sources.sample.dataset import write_sample
from scenemill.sources.sample.settings import SampleSettings
from scenemill.sources.settings import DataSettings

IMAGES = 135_096  # four fifths of a sample's images are in its Visual Genome
SCENEMILL = Path(sys.executable).with_name("scenemill")
PLAIN = (sys.executable, Path(__file__).with_name("plain_ingest.py"))


def main(
    scale: Annotated[float, typer.Option(help="A share of the real size.")] = 1,
    seed: int = 7,
    sample: Annotated[Path | None, typer.Option(help="Keep the load here between runs.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """`ours` and `baseline` are the seconds of ingest plus vocabulary."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        sample = (sample or scratch / "sample").absolute()
        settings = SampleSettings(images=round(IMAGES * scale), objects=23, questions=8, seed=seed)
        write_sample(sample, settings, Execution().workers)
        ingest, programs = time_ingest(sample, scratch), time_programs(sample, scratch)
    report(ingest | {"programs": programs, "scale": scale, "device": processor()}, as_json)


def time_ingest(sample: Path, scratch: Path) -> dict[str, Any]:
    genome, gqa = find_visual_genome(sample / "visual-genome"), find_gqa(sample / "gqa")
    recipe = scratch / "recipe.toml"
    recipe.write_text(dump_recipe(Recipe(data=DataSettings(visual_genome=genome, gqa=gqa))))
    run = ["run", recipe, "--out", scratch / "run", "--until", "vocabulary", "--json"]
    ours, printed = time_command([SCENEMILL, *run])
    plain, counts = time_command([*PLAIN, "ingest", sample, scratch])
    if not json.loads(counts).items() <= json.loads(printed)["stages"]["ingest"]["figures"].items():
        raise SystemExit(f"the baseline kept other records: {counts} against {printed}")
    return compare(ours, plain) | json.loads(counts)


def time_programs(sample: Path, scratch: Path) -> dict[str, Any]:
    questions = scratch / "questions.json"
    join_questions(sample / "gqa" / "questions", questions)
    ours, _ = time_command([SCENEMILL, "programs", questions, "--out", scratch / "ours.jsonl"])
    plain, counts = time_command([*PLAIN, "programs", questions, scratch / "plain.jsonl"])
    if not filecmp.cmp(scratch / "ours.jsonl", scratch / "plain.jsonl", shallow=False):
        raise SystemExit("the baseline wrote other programs")
    return compare(ours, plain) | json.loads(counts)


def join_questions(folder: Path, out: Path) -> None:
    """One file of all the questions that have programs."""
    with out.open("wb") as file:
        for split in ("train", "val", "testdev"):
            for span in stream_spans(folder / f"{split}_balanced_questions.json", "object"):
                if records := split_records(*span):
                    file.write((b"," if file.tell() else b"{") + msgspec.json.encode(records)[1:-1])
        file.write(b"}")


def compare(ours: dict[str, float], plain: dict[str, float]) -> dict[str, Any]:
    return {
        "ours": ours["seconds"],
        "baseline": plain["seconds"],
        "ratio": round(plain["seconds"] / ours["seconds"], 2),
        "peak_mb": {"ours": ours["peak_mb"], "baseline": plain["peak_mb"]},
    }


if __name__ == "__main__":
    typer.run(main)
