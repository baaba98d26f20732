import pytest
from msgspec.structs import replace
from safetensors.torch import load_file, save

from scenemill.featurize.detector.folder import SETTINGS, WEIGHTS, trained_images
from scenemill.featurize.detector.modeling.weights import load_detector
from scenemill.io.files import write_json
from scenemill.schema.errors import InputError
from scenemill.store.tables import VOCABULARY


def test_a_folder_names_its_training_images(folder):
    assert trained_images(folder) == {"1", "2"}
    with pytest.raises(InputError, match="not a trained detector"):
        trained_images(folder.parent)


def test_a_vocabulary_in_another_order_is_refused(folder, vocabulary):
    classes = replace(vocabulary.classes, names=vocabulary.classes.names[::-1])
    write_json(folder / VOCABULARY, replace(vocabulary, classes=classes))
    with pytest.raises(InputError, match="not the vocabulary that the weights learned"):
        load_detector(folder)


def test_cut_weights_are_refused(folder):
    (folder / WEIGHTS).write_bytes((folder / WEIGHTS).read_bytes()[:-9])
    with pytest.raises(InputError, match=r"weights\.safetensors: damaged"):
        load_detector(folder)


def test_bad_settings_name_their_key(folder):
    write_json(folder / SETTINGS, {"architecture": {"depth": 7}})
    with pytest.raises(InputError, match=r"settings\.json: architecture: depth"):
        load_detector(folder)


def test_weights_without_a_norms_statistics_are_refused(folder, vocabulary):
    """detectron2 would fill them in, and say nothing."""
    state = {name: each for name, each in load_file(folder / WEIGHTS).items() if "_var" not in name}
    (folder / WEIGHTS).write_bytes(save(state, {"vocabulary": vocabulary.digest}))
    with pytest.raises(InputError, match=r"does not fit .* lacks .*conv1\.norm\.running_var"):
        load_detector(folder)
