import json


def test_test_questions_have_no_labels(load):
    records = load("gqa/questions/test_balanced_questions.json")
    assert {frozenset(record) for record in records.values()} == {
        frozenset({"isBalanced", "question", "imageId"})
    }
    assert {key[0] for key in records} == {"0", "1"}


def test_pointers_and_entailments_lead_somewhere(load):
    records = load("gqa/questions/val_balanced_questions.json")
    graphs = load("gqa/sceneGraphs/val_sceneGraphs.json")
    entailments = answers = 0
    for record in records.values():
        if object_id := record["annotations"]["answer"].get("0"):
            assert graphs[record["imageId"]]["objects"][object_id]["name"] == record["answer"]
            answers += 1
        for other in map(records.__getitem__, record["entailed"]):
            assert other is not record and other["imageId"] == record["imageId"]
            if "verify" not in other["semantic"][-1]["operation"]:
                assert other["answer"] == record["answer"]
            entailments += 1
    assert entailments and answers


def test_records_have_the_keys_of_the_real_ones(load, real_data):
    def first(records):
        return next(iter(records.values()))

    def both(name):
        return first(load(f"gqa/{name}")), first(
            json.loads((real_data / "gqa-mini" / name).read_text())
        )

    ours, real = both("questions/val_balanced_questions.json")
    assert ours.keys() == real.keys()
    for key in ("annotations", "groups", "types"):
        assert ours[key].keys() == real[key].keys()
    ours, real = both("sceneGraphs/val_sceneGraphs.json")
    assert first(ours["objects"]).keys() == first(real["objects"]).keys()
