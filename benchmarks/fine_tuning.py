"""Fine-tuning for a quarter of the steps, against a whole training with no detector to start from.

python benchmarks/fine_tuning.py GQA --json

The training graphs are cut in two, and each half is written in COCO's format with its own classes:
of the commonest, the halves share one third, and each has another third to itself.
"""

import json
import tempfile
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from measuring import processor, report

from scenemill.cli.output import JsonFlag
from scenemill.configs import PRESETS
from scenemill.pipelines.run.scheduler import Runner
from scenemill.recipe import load_recipe, with_values
from scenemill.schema.graph import SceneGraph
from scenemill.sources.discovery import find_coco, find_gqa
from scenemill.sources.gqa import read_graphs
from scenemill.sources.image_files import find_images

FOR_PHOTOGRAPHS = {
    "architecture": {"depth": 18, "width": 64, "shorter_side": 224, "longer_side": 352}
    | {"anchor_sizes": (24, 48, 96, 192), "pooled_size": 3, "proposals": 100},
    "pretrained": "timm/resnet18.a1_in1k",
    "steps": 1200,
    "batch_size": 2,
    "learning_rate": 2e-4,
    "regions_per_image": 32,
    "foreground_share": 0.25,
    "flip": True,
}


def main(
    gqa: Annotated[Path, typer.Argument(help="GQA's layout, with images and graphs.")],
    photographs: Annotated[
        bool, typer.Option(help="An R18 from ImageNet, not the demo's.")
    ] = False,
    classes: int = 30,
    seeds: int = 1,
    as_json: JsonFlag = False,
) -> None:
    """Prints the mAP on the second half's classes, in val's images."""
    files = find_gqa(gqa)
    images = find_images(files.images)
    train, val = (
        [graph for graph in read_graphs(path) if isinstance(graph, SceneGraph)]
        for path in (files.train_graphs, files.val_graphs)
    )
    uses = Counter(found.name for graph in train for found in graph.objects)
    names = [name for name, _ in uses.most_common(classes)]
    preset = with_values(load_recipe(PRESETS["demo"]), {"vocabulary.lemmatize": False})
    preset = with_values(preset, {"detector": FOR_PHOTOGRAPHS} if photographs else {})
    steps = preset.detector.steps
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for half in (0, 1):
            for split, graphs in {"train": train[half::2], "val": val}.items():
                (own := root / str(half) / split).mkdir(parents=True)
                for graph in graphs:
                    (own / f"{graph.image_id}.jpg").symlink_to(images[graph.image_id].path)
                content = _coco(graphs, names[2::3] + names[half::3])
                (own / "annotations.json").write_text(json.dumps(content))

        def trained(half: int, **detector: Any) -> Any:
            data = {"coco": find_coco(root / str(half))}
            recipe = with_values(preset, {"data": data, "detector": detector})
            return Runner(recipe, root / "run").run(until="detector")[-1].output

        start, quarter = trained(0).folder, {"steps": steps // 4}
        rows = {
            f"no start, {steps} steps": {},
            f"no start, {steps // 4} steps": quarter,
            f"fine-tuned, {steps // 4} steps": quarter | {"start_from": start},
        }
        result = {
            row: [trained(1, seed=seed, **own).manifest.figures["mAP"] for seed in range(seeds)]
            for row, own in rows.items()
        }
    report({"processor": processor(), "mAP": result}, as_json)


def _coco(graphs: list[SceneGraph], names: list[str]) -> dict[str, Any]:
    return {
        "images": [
            {
                "id": g.image_id,
                "file_name": f"{g.image_id}.jpg",
                "width": g.width,
                "height": g.height,
            }
            for g in graphs
        ],
        "categories": [{"id": name, "name": name} for name in names],
        "annotations": [
            {
                "image_id": graph.image_id,
                "category_id": found.name,
                "bbox": [*found.box[:2], found.box[2] - found.box[0], found.box[3] - found.box[1]],
                "attributes": found.attributes,
            }
            for graph in graphs
            for found in graph.objects
            if found.name in names
        ],
    }


if __name__ == "__main__":
    typer.run(main)
