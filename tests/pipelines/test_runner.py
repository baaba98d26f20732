import shutil

import pytest
from filelock import FileLock

from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.graph import STAGES
from scenemill.pipelines.run.fingerprints import Fingerprinter
from scenemill.pipelines.run.folder import verify_folder
from scenemill.pipelines.run.scheduler import Runner
from scenemill.recipe import Recipe, dump_recipe, load_recipe
from scenemill.schema.errors import InputError
from scenemill.sources.checksums import Checksums
from scenemill.sources.discovery import find_gqa
from scenemill.sources.settings import DataSettings


def states(found):
    return {state.name: state.state for state in found}


def test_a_copy_of_the_data_and_the_run_reruns_nothing(gqa, tmp_path):
    assert set(states(Runner(gqa.recipe(), tmp_path / "a").run("vocabulary")).values()) == {"ran"}
    data = shutil.copytree(gqa.folder, tmp_path / "moved")
    (tmp_path / "a").rename(tmp_path / "b")
    runner = Runner(Recipe(data=DataSettings(gqa=find_gqa(data))), tmp_path / "b")
    assert (tmp_path / "b" / "outputs" / "vocabulary" / "vocabulary.json").is_file()
    assert set(states(runner.run("vocabulary")).values()) == {"done"}


def test_status_names_the_setting_or_file_that_changed(gqa, tmp_path):
    Runner(gqa.recipe(), tmp_path).run("vocabulary")
    status = Runner(gqa.recipe(vocabulary={"classes": 4}), tmp_path).status()
    assert [(s.name, s.why) for s in status if s.state == "stale"] == [
        ("vocabulary", "changed: vocabulary.classes")
    ]
    shutil.copy(gqa.folder / "images" / "1.jpg", gqa.folder / "images" / "new.jpg")
    gqa.write("val_questions.json", {"05": gqa.question(5) | {"answer": "color0"}})
    status = Runner(gqa.recipe(), tmp_path).status()
    assert status[0].why == "changed: the images, data.gqa.val[0]"
    assert states(status)["vocabulary"] == "waiting"


def test_a_stage_whose_own_inputs_stand_is_not_rerun(gqa, tmp_path):
    Runner(gqa.recipe(), tmp_path).run("vocabulary")
    gqa.write("testdev_questions.json", {"99": gqa.question(6)})
    found = Runner(gqa.recipe(), tmp_path).run("vocabulary")
    assert states(found) == {"ingest": "ran", "vocabulary": "done"}


def test_a_damaged_shard_is_found_and_only_it_is_made_again(gqa, tmp_path):
    output = Runner(gqa.recipe(), tmp_path).run("programs")[-1].output
    (train,), (val,) = output.paths("questions/train"), output.paths("questions/val")
    written = val.stat().st_mtime_ns
    train.write_bytes(train.read_bytes()[::-1])
    assert verify_folder(tmp_path)[1] == {str(train): "wrong checksum"}
    train.unlink()
    assert states(Runner(gqa.recipe(), tmp_path).run("programs"))["programs"] == "ran"
    assert verify_folder(tmp_path)[1] == {}
    assert val.stat().st_mtime_ns == written


def test_only_needs_its_inputs_and_a_stage_that_exists(gqa, tmp_path):
    with pytest.raises(InputError, match="programs needs ingest, which is missing"):
        Runner(gqa.recipe(), tmp_path).run(only="programs")
    with pytest.raises(InputError, match="no stage 'detector'"):
        Runner(gqa.recipe(scenes={"kind": "gold"}), tmp_path).run(until="detector")


def test_two_runs_cannot_share_a_folder(gqa, tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="another run"):
        Runner(gqa.recipe(), tmp_path).run("ingest")


def test_a_run_does_not_replace_results_that_are_not_its_own(gqa, tmp_path):
    (tmp_path / "metrics.json").write_text("mine")
    with pytest.raises(InputError, match=r"not a run, and its metrics\.json would be replaced"):
        Runner(gqa.recipe(), tmp_path).run("ingest")
    with pytest.raises(InputError, match="a file; a run needs a folder"):
        Runner(gqa.recipe(), tmp_path / "metrics.json").run("ingest")


def test_an_audit_does_not_replace_a_run(gqa, scenemill, tmp_path):
    Runner(gqa.recipe(), tmp_path).run("programs")
    record = (tmp_path / "run.json").read_bytes()
    assert "holds a run" in scenemill("audit", gqa.folder, "--out", tmp_path, fails=True)
    assert (tmp_path / "run.json").read_bytes() == record


def test_a_default_that_is_spelled_out_changes_nothing(gqa, tmp_path):
    (tmp_path / "resolved.toml").write_text(dump_recipe(gqa.recipe()))
    parts = [
        [Fingerprinter(recipe, Checksums(tmp_path / "memo")).parts(stage, {}) for stage in STAGES]
        for recipe in (gqa.recipe(), load_recipe(tmp_path / "resolved.toml"))
    ]
    assert parts[0] == parts[1]


def test_work_in_this_process_equals_beams(gqa, tmp_path):
    plain, on_beam = (
        Runner(gqa.recipe(), tmp_path / str(always), Execution(1, always_beam=always)).run(
            "programs"
        )
        for always in (False, True)
    )
    assert [s.output.digest() for s in plain] == [s.output.digest() for s in on_beam]


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--direct_workers=2", "--direct_workers: not a flag"),
        ("--direct_num_workers=two", "expected a number"),
        ("--runner=Nowhere", "Unexpected pipeline runner: Nowhere"),
    ],
)
def test_a_bad_flag_for_beam_is_named(gqa, tmp_path, flag, cause):
    with pytest.raises(InputError, match=cause):
        Runner(gqa.recipe(), tmp_path, Execution(beam_flags=(flag,))).run("ingest")


def test_damage_to_the_remembered_hashes_reruns_nothing(gqa, tmp_path):
    Runner(gqa.recipe(), tmp_path).run("ingest")
    (tmp_path / "cache" / "checksums.json").write_text('{"cut')
    assert states(Runner(gqa.recipe(), tmp_path).run("ingest")) == {"ingest": "done"}


def test_a_run_is_not_written_into_a_data_set(gqa, tmp_path):
    output = Runner(gqa.recipe(), tmp_path).run("ingest")[0].output
    with pytest.raises(InputError, match="holds a data set"):
        Runner(gqa.recipe(), output.folder).run("ingest")
