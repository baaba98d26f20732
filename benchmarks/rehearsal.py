"""Rehearses the paper preset on synthetic data of the real size, one `scenemill run` a stage.

The data stages, evaluate and report run whole. A training reads all of its input and takes a few
steps. Extraction is timed on a few generated photographs, and the later stages get a generated
store of every image. At scale 1 that takes 30 GB of disk. Figures that begin with `whole` are
extrapolated; all others are measured. The models use a GPU when there is one.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated, Any

import torch
import typer
from detector_inputs import device_name, image_files
from measuring import report, time_command
from rehearsal_data import write_load
from safetensors.torch import save_file
from torchvision.models import resnet101

from scenemill.cli.output import JsonFlag
from scenemill.io.paths import listing
from scenemill.pipelines.graph import STAGES
from scenemill.pipelines.run.folder import RunFolder
from scenemill.recipe import Recipe, dump_recipe, load_recipe
from scenemill.store.tables import IMAGES

SCENEMILL = (sys.executable, "-m", "scenemill")
OBSERVED = (sys.executable, Path(__file__).with_name("rehearsal_stage.py"))
PARTS = ("data", *(stage.name for stage in STAGES), "extraction")
GPU = torch.cuda.is_available()

# With fewer steps the parser and the writer ramble, which would slow evaluate and report.
STEPS = {"detector": 100 if GPU else 3, "parser": 250, "reasoner": 200 if GPU else 34}
PHOTOGRAPHS = (32, 256) if GPU else (4, 28)
# A CPU takes minutes for one step of the published batch, and works on two images at a time.
ON_A_CPU = ("detector.batch_size=2", "detector.evaluation_images=4")

Result = dict[str, Any]


def main(
    scale: Annotated[float, typer.Option(help="A share of the real size.", min=0.001)] = 1,
    work: Annotated[Path | None, typer.Option(help="Keep data, run and figures here.")] = None,
    only: Annotated[
        list[str] | None, typer.Option(help=f"Measure this again; one of {', '.join(PARTS)}.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Measures the parts that `work` has no figures of, or those named; prints all figures."""
    if unknown := set(only or ()) - set(PARTS):
        raise typer.BadParameter(f"no part is called {min(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        work = (work or Path(scratch)).absolute()
        kept = work / "figures.json"
        figures = json.loads(kept.read_text()) if kept.exists() else {"scale": scale}
        if figures["scale"] != scale:
            raise typer.BadParameter(f"{work} holds a rehearsal at scale {figures['scale']}")
        for part in PARTS:
            if part in only if only else part not in figures:
                figures |= {part: measure(part, work, scale), "device": device_name()}
                kept.write_text(json.dumps(figures))
    report(figures, as_json)


def measure(part: str, work: Path, scale: float) -> Result:
    if part == "data":
        return write_recipe(work, scale)
    return time_extraction(work) if part == "extraction" else time_stage(part, work)


def write_recipe(work: Path, scale: float) -> Result:
    """The paper preset as `init` writes it, with random weights in the place of ImageNet's."""
    overrides = write_load(work, scale)
    recipe, weights = work / "paper.toml", work / "resnet101.safetensors"
    torch.manual_seed(0)
    save_file(resnet101(zero_init_residual=True).state_dict(), weights)
    recipe.unlink(missing_ok=True)
    data = ["--visual-genome", work / "sample/visual-genome", "--gqa", work / "sample/gqa"]
    init = [*SCENEMILL, "init", *data, "--preset", "paper", "--out", recipe]
    subprocess.run(init, check=True, stdout=subprocess.DEVNULL)
    overrides += [f"detector.pretrained_file={weights}", *(() if GPU else ON_A_CPU)]
    recipe.write_text(dump_recipe(load_recipe(recipe, overrides), defaults=False))
    return json.loads((work / "sample" / "sample.json").read_text())["counts"]


def time_stage(stage: str, work: Path) -> Result:
    """`seconds` are the whole command's, which also lists the images and verifies its inputs."""
    for earlier in (work / "run" / "cache").glob(f"{stage}-*/"):
        shutil.rmtree(earlier)
    notes, started = work / "notes.json", time.perf_counter()
    steps = str(STEPS.get(stage, 0))
    result, _ = time_command([*OBSERVED, notes, steps, work / "paper.toml", stage])
    output = RunFolder(work / "run").output(stage)
    sizes = {name: status.st_size for name, status in listing(output.folder).items()}
    result |= {
        "stage_seconds": round(output.manifest.seconds, 1),
        "disk_mb": round(sum(sizes.values()) / 1e6, 1),
        "figures": output.manifest.figures,
        **json.loads(notes.read_text()),
    }
    if stage == "scenes":
        hdf5, parquet = sizes["hdf5/part-00000.h5"], sizes["parquet/part-00000.parquet"]
        whole = (result["disk_mb"] - parquet / 1e6) * (1 + parquet / hdf5)
        result["whole_disk_mb"] = round(whole)
    if "trainings" in result:
        result |= split_training(result, started, stage, load_recipe(work / "paper.toml"))
    return result


def split_training(result: Result, started: float, stage: str, recipe: Recipe) -> Result:
    """What comes before the first step and after the last, and the time of all the steps."""
    trainings = list(result["trainings"].values())
    began, ended = ([each.pop(key) for each in trainings] for key in ("began", "ended"))
    around = result["seconds"] - (sum(ended) - sum(began))
    batches = Recipe().detector.batch_size / recipe.detector.batch_size
    whole = around + sum(
        each["steps"] * each["step_seconds"] * (batches if stage == "detector" else 1)
        + each["validations"] * each["validation_seconds"]
        for each in trainings
    )
    return {
        "start_up_seconds": round(began[0] - started, 1),
        "closing_seconds": round(around - (began[0] - started), 1),
        "whole_hours": round(whole / 3600, 1),
    }


def time_extraction(work: Path) -> Result:
    """`scenemill extract` is the scenes stage for any folder. Two sizes set its start-up apart."""
    run, timed = RunFolder(work / "run"), []
    for count in PHOTOGRAPHS:
        with tempfile.TemporaryDirectory(dir=work) as name:
            image_files(None, count, folder := Path(name))
            options = ["--detector", run.output("detector").folder, "--out", folder / "store"]
            timed.append(time_command([*SCENEMILL, "extract", folder / "images", *options])[0])
    each = (timed[1]["seconds"] - timed[0]["seconds"]) / (PHOTOGRAPHS[1] - PHOTOGRAPHS[0])
    return timed[1] | {
        "images": PHOTOGRAPHS[1],
        "image_seconds": round(each, 3),
        "whole_hours": round(each * run.output("ingest").rows(IMAGES) / 3600, 1),
    }


if __name__ == "__main__":
    typer.run(main)
