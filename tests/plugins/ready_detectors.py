"""Fixtures: the ready detectors, small and with random weights, and real photographs."""

import json
import os
import string

import pytest
import torch
from PIL import Image

from scenemill.featurize.ready.bottom_up import spec
from scenemill.featurize.ready.folder import open_detector
from scenemill.featurize.ready.settings import ReadyDetector
from scenemill.schema.errors import InputError


@pytest.fixture(scope="session")
def photographs(tmp_path_factory):
    """From scikit-image: Eileen Collins and a rocket (NASA and SpaceX, public domain), Chelsea
    the cat (Stefan van der Walt, CC0) and a cup of coffee (Rachel Michetti, CC0)."""
    from skimage import data

    folder = tmp_path_factory.mktemp("photographs")
    for photograph in (data.astronaut, data.chelsea, data.coffee, data.rocket):
        Image.fromarray(photograph()).save(folder / f"{photograph.__name__}.jpg", quality=90)
    return folder


@pytest.fixture(scope="session")
def hub_models():
    """zero-shot's real models, which take 1.7 GB of downloads the first time."""
    try:
        return open_detector("zero-shot")
    except InputError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.fixture(scope="session")
def tiny_zero_shot(tmp_path_factory):
    """Two folders of models. The detector is not DETR, and scores each class on its own."""
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    torch.manual_seed(0)
    boxes, labels = (tmp_path_factory.mktemp(name) for name in ("boxes", "labels"))
    layers = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
    layers["num_attention_heads"] = 2
    stages = {"embedding_size": 8, "hidden_sizes": [8] * 4, "depths": [1] * 4}
    config = transformers.ConditionalDetrConfig(
        backbone_config=transformers.ResNetConfig(out_features=["stage4"], **stages),
        **{f"{part}_layers": 1 for part in ("encoder", "decoder")},
        **{f"{part}_ffn_dim": 32 for part in ("encoder", "decoder")},
        d_model=32,
        num_queries=12,
        id2label={0: "cat", 1: "dog"},
    )
    transformers.ConditionalDetrForObjectDetection(config).save_pretrained(boxes)
    config = transformers.SiglipConfig(
        vision_config=layers | {"image_size": 56, "patch_size": 8},
        text_config=layers | {"vocab_size": 32, "max_position_embeddings": 32},
    )
    transformers.SiglipModel(config).save_pretrained(labels)
    letters = {letter: n for n, letter in enumerate(["?", "_", *string.ascii_lowercase])}
    tokenizer = Tokenizer(models.BPE(letters, [], unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="_")
    wrapped.save_pretrained(labels)
    for folder in (boxes, labels):
        values = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
        (folder / "preprocessor_config.json").write_text(json.dumps(values))
    return ReadyDetector(box_model=str(boxes), label_model=str(labels))


@pytest.fixture
def bottom_up_weights(tmp_path, monkeypatch):
    """A state dict with the published names, for a network of a quarter of the width."""
    sizes = {"depth": 50, "width": 16, "shorter_side": 150, "longer_side": 250, "proposals": 30}
    monkeypatch.setattr(spec, "ARCHITECTURE", spec.ARCHITECTURE.model_copy(update=sizes))
    torch.manual_seed(0)
    state = {}

    def layer(name, *shape, gain=1.0, norm=True):
        weight = torch.randn(shape)
        state[f"{name}.weight"] = weight * gain * (2 / weight[0].numel()) ** 0.5
        if not norm:
            state[f"{name}.bias"] = 0.1 * torch.randn(shape[0])
            return
        for part, mean in (("weight", 1), ("bias", 0), ("running_mean", 0), ("running_var", 1)):
            state[f"{name}.norm.{part}"] = mean + 0.1 * torch.randn(shape[0])
        state[f"{name}.norm.num_batches_tracked"] = torch.zeros(1)

    layer("backbone.stem.conv1", channels := 16, 3, 7, 7, gain=0.02)
    stages = {"backbone.res2": 3, "backbone.res3": 4, "backbone.res4": 6, "roi_heads.res5": 3}
    for index, (stage, blocks) in enumerate(stages.items()):
        narrow = 16 << index
        layer(f"{stage}.0.shortcut", 4 * narrow, channels, 1, 1, gain=0.7)
        for block in range(blocks):
            layer(f"{stage}.{block}.conv1", narrow, channels, 1, 1)
            layer(f"{stage}.{block}.conv2", narrow, narrow, 3, 3)
            layer(f"{stage}.{block}.conv3", channels := 4 * narrow, narrow, 1, 1, gain=0.3)
    for name, shape, gain in (
        ("proposal_generator.rpn_head.conv", (128, 256, 3, 3), 1),
        ("proposal_generator.rpn_head.objectness_logits", (12, 128, 1, 1), 1),
        ("proposal_generator.rpn_head.anchor_deltas", (48, 128, 1, 1), 0.1),
        ("roi_heads.box_predictor.cls_score", (1601, 512), 1),
        ("roi_heads.box_predictor.bbox_pred", (6400, 512), 0.3),
        ("roi_heads.box_predictor.fc_attr", (128, 576), 1),
        ("roi_heads.box_predictor.attr_score", (401, 128), 1),
    ):
        layer(name, *shape, gain=gain, norm=False)
    state["roi_heads.box_predictor.cls_embedding.weight"] = torch.randn(1601, 64)
    halves = 8 + 50 * torch.rand(12, 2)  # a file's own anchors hold
    state["proposal_generator.anchor_generator.cell_anchors.0"] = torch.cat([-halves, halves], 1)
    torch.save(state, path := tmp_path / "pytorch_model.bin")
    return path
