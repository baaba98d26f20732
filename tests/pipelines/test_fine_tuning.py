"""A training that starts from another detector."""

import pytest
import torch
from small_detector import BY_TWO, SMALL, make_detector

from scenemill import InputError, extract
from scenemill.featurize.detector.folder import TRAINED_CHECKSUMS, TRAINED_IMAGES, TrainedDetector
from scenemill.featurize.detector.images import Images
from scenemill.featurize.detector.modeling.weights import load_detector
from scenemill.featurize.ready.bottom_up.weights import load_bottom_up
from scenemill.featurize.vocabulary import build_vocabulary
from scenemill.featurize.vocabulary.settings import VocabularySettings
from scenemill.io.files import sha256, write_json
from scenemill.pipelines.run.scheduler import Runner
from scenemill.recipe import load_recipe
from scenemill.train.detector.fine_tuning import tuned_detector
from scenemill.train.detector.settings import DetectorTraining
from scenemill.train.detector.start import with_start

SHORT = {"steps": 2, "regions_per_image": 8, "batch_size": 2, "learning_rate": 1e-6}


def train(gqa, folder, until="detector", **detector):
    recipe = gqa.recipe(detector=SHORT | detector, scenes=BY_TWO)
    return Runner(recipe, folder).run(until)[-1].output


def test_shared_names_keep_their_rows_and_new_ones_start_between(tmp_path):
    start = TrainedDetector.open(make_detector(tmp_path, names=("dog", "cat", "bag")))
    labels = {"Bag": 3, "okapi": 2, "dog": 1}, {"tall": 2, "red": 1}, {}
    vocabulary = build_vocabulary(*labels, VocabularySettings(lemmatize=False))
    old, new = (
        load_detector(tmp_path).state_dict(),
        tuned_detector(start, SMALL, vocabulary).state_dict(),
    )
    for name, tensor in old.items():
        if name.startswith(("classifier", "regressor", "attribute_head.embedding")):
            assert torch.equal(new[name][[0, 2, 4]], tensor[[0, 4, 2]])
            torch.testing.assert_close(new[name][3], tensor[2:].mean(0))
        elif name.startswith("attribute_head.output"):
            assert torch.equal(new[name][3], tensor[2])
        else:
            assert torch.equal(new[name], tensor), name


def test_what_the_start_trained_on_is_never_scored(gqa, scenemill, tmp_path):
    start = make_detector(tmp_path / "start", names=("table", "cat"))
    write_json(start / TRAINED_IMAGES, ["5", "elsewhere"])
    write_json(start / TRAINED_CHECKSUMS, [sha256(gqa.folder / "images/6.jpg")])
    scenemill("init", "--gqa", gqa.folder, "--start-from", "start", "--out", "r.toml", cwd=tmp_path)
    settings = load_recipe(tmp_path / "r.toml").detector
    assert (settings.start_from, settings.architecture) == (start, SMALL)
    with pytest.raises(InputError, match="trained on 1 images of testdev, such as '6'"):
        train(gqa, tmp_path / "run", None, start_from=start)
    output = train(gqa, tmp_path / "run", start_from=start)
    figures = output.manifest.figures
    assert (figures["classes kept"], figures["scored on"]) == (1, 0)
    store = extract(gqa.folder / "images", tmp_path / "store", detector=output.folder)
    assert store.trained_images == set("123456")


def test_only_sizes_of_images_may_differ_from_the_starts(tmp_path):
    start = make_detector(tmp_path / "start")
    settings, _ = with_start(DetectorTraining(start_from=start, architecture={"shorter_side": 96}))
    assert settings.architecture == SMALL.model_copy(update={"shorter_side": 96})
    with pytest.raises(InputError, match="depth is 18, but"):
        with_start(DetectorTraining(start_from=start, architecture={"depth": 18}))


def test_bottom_up_becomes_a_detector_of_our_own(gqa, bottom_up_weights, tmp_path):
    (lists := tmp_path / "lists").mkdir()
    (lists / "objects_vocab.txt").write_text("\n".join(["table", *(f"c{n}" for n in range(1599))]))
    (lists / "attributes_vocab.txt").write_text("\n".join(f"color{n}" for n in range(400)))
    with pytest.raises(InputError, match="start_vocabulary"):
        train(gqa, tmp_path / "run", start_from=bottom_up_weights)
    given = {"start_from": bottom_up_weights, "start_vocabulary": lists}
    output = train(gqa, tmp_path / "run", **given)
    tuned, (settings, start) = load_detector(output.folder), with_start(DetectorTraining(**given))
    published = load_bottom_up(bottom_up_weights, settings.architecture, start.vocabulary)
    images = Images.stack([torch.randint(255, (64, 96, 3), dtype=torch.uint8).numpy()])

    @torch.no_grad()
    def table_logit(model):
        features = model.region_features(
            model.feature_maps(images), torch.tensor([[[8.0, 8, 60, 50]]])
        )
        return model.classifier(features)[0, 0, model.vocabulary.classes.columns["table"]]

    torch.testing.assert_close(table_logit(tuned), table_logit(published), rtol=0.02, atol=0.02)
    assert not torch.equal(
        tuned.box_head.stage[0].conv1.weight, published.box_head.stage[0].conv1.weight
    )
    assert torch.equal(
        *(next(iter(model.rpn.anchors.cell_anchors)) for model in (tuned, published))
    )
    assert TrainedDetector.open(output.folder).trained_on({"2368": "", "n1": ""}) == {"2368"}
