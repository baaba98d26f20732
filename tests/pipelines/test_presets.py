from itertools import product

import pytest

from scenemill.configs import PRESETS
from scenemill.featurize.vocabulary.settings import TEXT_MODEL
from scenemill.pipelines.run.new_recipe import new_recipe, with_presets
from scenemill.recipe import Recipe, load_recipe, with_values
from scenemill.sources.settings import DataSettings


def test_later_presets_win_and_earlier_ones_keep_the_rest():
    own = with_presets(Recipe(), ["demo", "few-questions", "cco-baseline"])
    assert (own.detector.steps, own.reasoner.epochs, own.reasoner.merges) == (3000, 4, "averaged")


@pytest.mark.parametrize(("base", "row"), product(["paper", "demo", "few-questions"], PRESETS))
def test_every_row_can_follow_a_base(base, row):
    alone = with_presets(Recipe(), [row]).reasoner
    after = with_presets(Recipe(), [base, row]).reasoner
    assert all(getattr(after, key) == getattr(alone, key) for key in alone.model_fields_set)


@pytest.mark.parametrize("preset", PRESETS)
def test_only_the_demo_starts_from_pseudo_random_vectors(preset, tmp_path):
    def source(glove):
        recipe, _ = new_recipe([preset], DataSettings(), None, None, glove, None, None)
        return recipe.reasoner.word_vectors.source

    assert source(None) == (None if preset == "demo" else TEXT_MODEL)
    assert source(tmp_path / "glove.txt") == tmp_path / "glove.txt"


@pytest.mark.parametrize(
    ("changes", "learned"),
    [({}, True), ({"scenes.kind": "gold"}, None), ({"data.gqa.testdev": []}, None)],
)
def test_val_is_never_learned_where_it_is_scored(changes, learned):
    gqa = {split: [f"{split}.json"] for split in ("train", "val", "testdev")}
    recipe = with_values(with_presets(Recipe(), ["paper"]), {"data.gqa": gqa})
    assert with_values(recipe, changes).trains_on_val is learned


def test_with_no_preset_init_keeps_val_held_out(gqa, scenemill, tmp_path):
    scenemill("init", "--gqa", gqa.folder, "--out", tmp_path / "recipe.toml")
    assert not load_recipe(tmp_path / "recipe.toml").reasoner.train_on_val
