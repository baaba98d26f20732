from collections import Counter


def tidy(label):
    return " ".join(label.lower().split()).removeprefix("the ")


def test_the_files_are_the_gqa_graphs_with_every_kind_of_fault(load):
    graphs = load("gqa/sceneGraphs/train_sceneGraphs.json")
    graphs |= load("gqa/sceneGraphs/val_sceneGraphs.json")
    synonyms = {"next to": "near", "over": "above", "under": "below"}
    names = ("image_data", "objects", "attributes", "relationships")
    faults = Counter()
    for image, objects, attributes, relationships in zip(
        *(load(f"visual-genome/{name}.json") for name in names), strict=True
    ):
        graph = graphs[str(image["image_id"])]
        faults["wrong size"] += image["width"] != graph["width"]
        current = {}
        for record in objects["objects"]:
            clean_id = str(record["object_id"] % 10**9)
            clean = graph["objects"][clean_id]
            current |= dict.fromkeys([record["object_id"], *record["merged_object_ids"]], clean_id)
            assert tidy(record["names"][0]) == clean["name"]
            faults["spelling"] += record["names"][0] != clean["name"]
            faults["duplicate"] += str(record["object_id"]) != clean_id
            faults["negative"] += record["x"] < 0
            faults["inverted"] += record["w"] < 0
            faults["empty"] += record["w"] == 0
            faults["past the edge"] += record["y"] + record["h"] > graph["height"]
        assert set(current.values()) == set(graph["objects"])
        listed = {record["object_id"] for record in objects["objects"]}
        for record in attributes["attributes"]:
            clean = graph["objects"][current[record["object_id"]]]
            assert set(map(tidy, record.get("attributes", []))) <= set(clean["attributes"])
            faults["no attributes"] += "attributes" not in record and bool(clean["attributes"])
            faults["old id"] += record["object_id"] not in listed
        for record in relationships["relationships"]:
            subject, other = (current[record[end]["object_id"]] for end in ("subject", "object"))
            name = tidy(record["predicate"])
            edge = {"object": other, "name": synonyms.get(name, name)}
            assert edge in graph["objects"][subject]["relations"]
    assert len(faults) == 9 and min(faults.values()) > 0
    objects = sum(len(graph["objects"]) for graph in graphs.values())
    assert faults["inverted"] + faults["empty"] < 0.01 * objects
