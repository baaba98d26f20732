"""Times `scenemill extract` on one single-threaded CPU worker and on two, start-up included."""

import math
import os
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer
from detector_inputs import MODELS, image_files, write_detector
from measuring import processor, report, time_command

from scenemill.cli.output import JsonFlag
from scenemill.schema.image import ImageFile
from scenemill.sources.images import read_bytes
from scenemill.store.dataset import Dataset

WORKERS = 2


def main(
    images: Annotated[Path | None, typer.Option(help="Photographs; else generated JPEGs.")] = None,
    count: Annotated[int, typer.Option(min=2 * WORKERS)] = 220,
    model: Annotated[str, typer.Option(help=" or ".join(MODELS))] = "R50-FPN",
    as_json: JsonFlag = False,
) -> None:
    """`ours` is the images a second of two workers, and `baseline` those of one."""
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="")
    with tempfile.TemporaryDirectory() as name:
        files = image_files(images, count, scratch := Path(name))
        write_detector(MODELS[model], files[0], detector := scratch / "detector")
        one, two = time_both(files, detector, scratch / "all")
        one_start, two_start = time_both(files[:WORKERS], detector, scratch / "few")
    figures = {
        "ours": count / two,
        "baseline": count / one,
        "ratio": one / two,
        "ratio_without_start_up": (one - one_start) / (two - two_start),
    }
    rounded = {key: round(value, 2) for key, value in figures.items()}
    report(rounded | {"seconds": [one, two], "images": count, "device": processor()}, as_json)


def time_both(files: list[ImageFile], detector: Path, scratch: Path) -> list[float]:
    """The seconds of the whole command with one worker and with two, which must agree."""
    (folder := scratch / "images").mkdir(parents=True)
    for file in files:
        (folder / f"{file.image_id}.jpg").write_bytes(read_bytes(file))
    command = [sys.executable, "-m", "scenemill", "extract", folder, "--detector", detector]
    command += ["--json", "--set", f"images_per_shard={math.ceil(len(files) / WORKERS)}"]
    seconds, digests = [], set()
    for workers in ("1", str(WORKERS)):
        flags = ["--out", scratch / workers, "--", "--direct_num_workers", workers]
        seconds.append(time_command([*command, *flags])[0]["seconds"])
        digests.add(Dataset.open(scratch / workers).digest())
    if len(digests) > 1:
        raise SystemExit("the two stores differ")
    return seconds


if __name__ == "__main__":
    typer.run(main)
