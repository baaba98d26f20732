"""Times `scenemill extract` on one single-threaded CPU worker and on two, start-up included."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer
from detector_inputs import MODELS, image_files, write_detector
from measuring import processor, report, time_command

from scenemill.cli.output import JsonFlag
from scenemill.sources.images import read_bytes

SHARDS = 2


def main(
    images: Annotated[Path | None, typer.Option(help="Photographs; else generated JPEGs.")] = None,
    count: Annotated[int, typer.Option(min=SHARDS)] = 200,
    model: Annotated[str, typer.Option(help=" or ".join(MODELS))] = "R50-FPN",
    as_json: JsonFlag = False,
) -> None:
    """`ours` is the images a second of two workers, and `baseline` those of one."""
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="")
    with tempfile.TemporaryDirectory() as name:
        files = image_files(images, count, scratch := Path(name))
        write_detector(MODELS[model], files[0], detector := scratch / "detector")
        (folder := scratch / "chosen").mkdir()
        for file in files:
            (folder / f"{file.image_id}.jpg").write_bytes(read_bytes(file))
        command = [sys.executable, "-m", "scenemill", "extract", folder, "--detector", detector]
        command += ["--json", "--set", f"images_per_shard={-(-count // SHARDS)}"]
        one, two = (
            time_command([*command, "--out", scratch / n, "--", "--direct_num_workers", n])[0]
            for n in ("1", "2")
        )
        if len({(scratch / n / "hdf5" / "part-00000.h5").read_bytes() for n in ("1", "2")}) > 1:
            raise SystemExit("the two stores differ")
    rates = {"ours": count / two["seconds"], "baseline": count / one["seconds"]}
    figures = rates | {"ratio": one["seconds"] / two["seconds"]}
    seconds = {"one": one["seconds"], "two": two["seconds"]}
    rounded = {key: round(value, 2) for key, value in figures.items()}
    report(rounded | {"seconds": seconds, "images": count, "device": processor()}, as_json)


if __name__ == "__main__":
    typer.run(main)
