"""The baselines of ingest.py: the scripts that one would write with `json.load`.

They share scenemill's lemmatizer and program conversion, caches included. They keep no rejects,
checksum no annotation file and validate no record, so they do a little less than the stages.
"""

import hashlib
import io
import json
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from scenemill.featurize.vocabulary.lemmas import attribute_lemma, name_lemma, relation_lemma
from scenemill.parse.gqa import convert
from scenemill.schema.labels import tidy
from scenemill.schema.question import SPLITS, GqaStep
from scenemill.sources.gqa.steps import parse_step

Record = dict[str, Any]


def load(path: Path) -> Any:
    with path.open(encoding="utf-8") as file:
        return json.load(file)


def save(path: Path, rows: Any) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def overlap(a: list[float], b: list[float]) -> float:
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


class Graph:
    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.objects: list[Record] = []
        self.relations: dict[tuple[int, str, int], None] = {}
        self.index: dict[Any, int | None] = {}
        self.namesakes: dict[str, list[int]] = defaultdict(list)

    def add(self, key: Any, item: Record, merge: bool = True) -> int | None:
        if key not in self.index:
            self.index[key] = self.place(key, item, merge)
            for old in item.get("merged_object_ids", ()):
                self.index[old] = self.index[key]
        if (position := self.index[key]) is not None:
            known = self.objects[position]["attributes"]
            for attribute in map(tidy, item.get("attributes", ())):
                if attribute not in known:
                    known.append(attribute)
        return position

    def place(self, key: Any, item: Record, merge: bool) -> int | None:
        left, right = sorted((item["x"], item["x"] + item["w"]))
        top, bottom = sorted((item["y"], item["y"] + item["h"]))
        box = [max(left, 0), max(top, 0), min(right, self.width), min(bottom, self.height)]
        name = tidy(item.get("name") or item["names"][0])
        if box[0] >= box[2] or box[1] >= box[3]:
            return None
        if merge:
            namesakes = self.namesakes[name_lemma(name)]
            for position in namesakes:
                if overlap(box, self.objects[position]["box"]) >= 0.8:
                    return position
            namesakes.append(len(self.objects))
        self.objects.append({"id": str(key), "name": name, "box": box, "attributes": []})
        return len(self.objects) - 1

    def relate(self, subject: int | None, name: str, target: int | None) -> None:
        if subject is not None and target is not None and subject != target:
            self.relations[subject, tidy(name), target] = None


def read_images(folder: Path) -> dict[str, Record]:
    images = {}
    for path in folder.iterdir():
        data = path.read_bytes()
        image = Image.open(io.BytesIO(data))
        turned = image.getexif().get(ExifTags.Base.Orientation, 1) >= 5
        size = image.size[::-1] if turned else image.size
        images[path.stem] = {"size": size, "sha256": hashlib.sha256(data).hexdigest()}
    return images


def read_visual_genome(folder: Path, images: dict[str, Record]) -> dict[str, Graph]:
    graphs = {}
    for entry in load(folder / "image_data.json"):
        graphs[str(entry["image_id"])] = Graph(*images[str(entry["image_id"])]["size"])
    for name in ("objects", "attributes"):
        for entry in load(folder / f"{name}.json"):
            graph = graphs[str(entry["image_id"])]
            for item in entry[name]:
                graph.add(item["object_id"], item)
    for entry in load(folder / "relationships.json"):
        graph = graphs[str(entry["image_id"])]
        for edge in entry["relationships"]:
            subject = graph.add(edge["subject"]["object_id"], edge["subject"])
            target = graph.add(edge["object"]["object_id"], edge["object"])
            graph.relate(subject, edge["predicate"], target)
    return graphs


def read_gqa_graphs(path: Path, images: dict[str, Record]) -> dict[str, Graph]:
    graphs = {}
    for image_id, entry in load(path).items():
        graph = graphs[image_id] = Graph(*images[image_id]["size"])
        for key, item in entry["objects"].items():
            graph.add(key, item, merge=False)
        for key, item in entry["objects"].items():
            for edge in item["relations"]:
                graph.relate(graph.index[key], edge["name"], graph.index.get(edge["object"]))
    return graphs


def count_labels(graphs: dict[str, Graph]) -> list[list[tuple[str, int]]]:
    names, attributes, relations = Counter(), Counter(), Counter()
    for graph in graphs.values():
        for item in graph.objects:
            names[name_lemma(item["name"])] += 1
            for attribute in item["attributes"]:
                attributes[attribute_lemma(attribute)] += 1
        for _, name, _ in graph.relations:
            relations[relation_lemma(name)] += 1
    return [names.most_common(1311), attributes.most_common(620), relations.most_common(310)]


def mine_ontology(questions: list[Record], graphs: dict[str, Graph]) -> Counter[tuple[str, str]]:
    pairs: Counter[tuple[str, str]] = Counter()
    for question in questions:
        graph = graphs[question["imageId"]]
        for raw in question["semantic"]:
            step = parse_step(raw["operation"], raw["argument"])
            for concept in (question["answer"],) if step.verb == "query" else step.concepts:
                pairs[concept, step.category] += 1
            for key in step.object_ids:
                if (position := graph.index.get(key)) is not None:
                    pairs[name_lemma(graph.objects[position]["name"]), step.name] += 1
    return pairs


def ingest_and_vocabulary(sample: Path, out: Path) -> dict[str, int]:
    gqa = sample / "gqa"
    images = read_images(gqa / "images")
    save(out / "images.jsonl", images.items())
    sources = {"genome": read_visual_genome(sample / "visual-genome", images)}
    for split in ("train", "val"):
        sources[split] = read_gqa_graphs(gqa / f"sceneGraphs/{split}_sceneGraphs.json", images)
    for name, graphs in sources.items():
        rows = ((key, g.objects, list(g.relations)) for key, g in sorted(graphs.items()))
        save(out / f"{name}_graphs.jsonl", rows)
    held_out, count = set(sources["val"]), 0
    keys = ("imageId", "question", "answer", "semantic", "isBalanced", "types", "entailed")
    for split in reversed(SPLITS):
        questions = [
            {"id": key} | {name: question[name] for name in keys if name in question}
            for key, question in load(gqa / f"questions/{split}_balanced_questions.json").items()
            if split != "train" or question["imageId"] not in held_out
        ]
        held_out.update(question["imageId"] for question in questions)
        save(out / f"{split}_questions.jsonl", questions)
        count += len(questions)
    ontology = mine_ontology(questions, sources["train"]).most_common()
    save(out / "vocabulary.jsonl", [*count_labels(sources["train"]), ontology])
    objects = sum(len(graph.objects) for graphs in sources.values() for graph in graphs.values())
    return {"images": len(images), "objects": objects, "questions": count}


def programs(questions: Path, out: Path) -> dict[str, int]:
    loaded = load(questions)
    with out.open("w", encoding="utf-8") as file:
        for key, question in sorted(loaded.items()):
            semantic = [
                GqaStep(step["operation"], step["argument"], tuple(step["dependencies"]))
                for step in question["semantic"]
            ]
            program = [
                {
                    "operation": step.operation,
                    "attribute": step.attribute,
                    "concepts": step.concepts,
                    "negated": step.negated,
                    "inputs": step.inputs,
                }
                for step in convert(semantic, name_lemma)
            ]
            row = {
                "question_id": key,
                "image_id": question["imageId"],
                "text": question["question"],
                "answer": question["answer"],
                "program": program,
                "balanced": question["isBalanced"],
            }
            file.write(json.dumps(row, separators=(",", ":")) + "\n")
    return {"converted": len(loaded)}


if __name__ == "__main__":
    job = {"ingest": ingest_and_vocabulary, "programs": programs}[sys.argv[1]]
    print(json.dumps(job(*map(Path, sys.argv[2:]))))
