import json

import numpy as np
import pytest
from PIL import Image

from scenemill.recipe import Recipe
from scenemill.sources.discovery import find_gqa
from scenemill.sources.settings import DataSettings


class SmallGqa:
    """Six images: 1 to 4 in train, 5 in val, 6 in testdev. Each has its own name and answer."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "images").mkdir(parents=True)
        for number in range(1, 7):
            pixels = np.random.default_rng(number).integers(0, 255, (30, 40, 3), np.uint8)
            Image.fromarray(pixels).save(folder / "images" / f"{number}.jpg")
        for split, numbers in {"train": [1, 2, 3, 4], "val": [5], "testdev": [6]}.items():
            self.write(f"{split}_questions.json", {f"0{n}": self.question(n) for n in numbers})
            if split != "testdev":
                self.write(f"{split}_sceneGraphs.json", {str(n): self.graph(n) for n in numbers})

    @staticmethod
    def question(number):
        return {
            "question": f"What color is thing{number}?",
            "imageId": str(number),
            "answer": f"color{number}",
            "entailed": ["12"],
            "semantic": [
                {"operation": "select", "argument": f"thing{number} (1)", "dependencies": []},
                {"operation": "query", "argument": "color", "dependencies": [0]},
            ],
        }

    @staticmethod
    def graph(number):
        box = {"x": 1, "y": 2, "w": 10, "h": 10}
        thing = box | {"name": f"thing{number}", "attributes": [f"color{number}"]}
        table = box | {"x": 20, "name": "table", "relations": [{"name": "near", "object": "1"}]}
        return {"width": 40, "height": 30, "objects": {"1": thing, "2": table}}

    def read(self, name):
        return json.loads((self.folder / name).read_text())

    def write(self, name, value):
        (self.folder / name).write_text(json.dumps(value))

    def recipe(self, data=None, **sections):
        return Recipe(data=DataSettings(gqa=find_gqa(self.folder), **data or {}), **sections)


@pytest.fixture
def gqa(tmp_path):
    return SmallGqa(tmp_path / "gqa é")
