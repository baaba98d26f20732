import errno
import fcntl

import pytest

from scenemill.io.locks import exclusive
from scenemill.schema.errors import InputError, Reject
from scenemill.store.dataset import Dataset
from scenemill.store.ownership import (
    Origin,
    check_output_file,
    keep_origin,
    lines_of,
    own_folder,
    staging,
)

RECORDS = {"origin.json": dict[str, str]}
REJECT = '{"source":"a","record":"1","reason":"b","detail":""}\n'


def work(folder, origin, discard=(), inputs=()):
    with own_folder(folder, RECORDS, inputs):
        keep_origin(folder, Origin("origin.json", None, origin, discard))
        (folder / "parts").mkdir(exist_ok=True)
        (folder / "parts" / origin["input"]).touch()
    return sorted(path.name for path in (folder / "parts").iterdir())


@pytest.mark.parametrize("name", ["notes.txt", "origin.json"])
@pytest.mark.parametrize("content", ["", "mine", '{"mine": 1}'])
def test_other_peoples_files_are_left_alone(name, content, tmp_path):
    (tmp_path / name).write_text(content)
    for taken in (tmp_path, tmp_path / name):
        with pytest.raises(InputError, match="already holds something else"):
            work(taken, {"input": "a"})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: content}


def test_hidden_files_neither_block_a_folder_nor_join_its_data(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git" / "HEAD").touch()
    work(tmp_path, {"input": "a"})
    assert list(Dataset.seal(tmp_path, {}, 0).manifest.files) == ["origin.json", "parts/a"]


def test_two_inputs_are_never_mixed(tmp_path):
    assert work(tmp_path, {"input": "a"}) == work(tmp_path, {"input": "a"}) == ["a"]
    with pytest.raises(InputError, match="differs in input;"):
        work(tmp_path, {"input": "b"})
    assert work(tmp_path, {"input": "b"}, discard=["parts"]) == ["b"]
    Dataset.seal(tmp_path, {}, 0)
    with pytest.raises(InputError, match="differs in input;"):
        work(tmp_path, {"input": "c"}, discard=["parts"])


def test_an_input_is_never_an_output(tmp_path):
    work(tmp_path / "ours", {"input": "a"})
    (tmp_path / "link").symlink_to(source := tmp_path / "ours/parts/a")
    with pytest.raises(InputError, match="is or holds the input"):
        work(tmp_path / "ours", {"input": "b"}, ["parts"], [tmp_path / "link"])
    with pytest.raises(InputError, match="is or holds the input"):
        check_output_file(source, lines_of(Reject), [tmp_path / "link"], force=True)
    assert source.exists()


def test_a_second_writer_is_refused(tmp_path):
    with own_folder(tmp_path, {}), pytest.raises(InputError, match="another run"):
        work(tmp_path, {"input": "a"})


def test_without_flock_the_message_names_a_killed_jobs_lock(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    (tmp_path / ".lock").write_text("1\nanother-node\n")
    with pytest.raises(InputError, match=rf"if none is, delete {tmp_path}/\.lock"):
        exclusive(tmp_path, wait=False).__enter__()


def test_a_failure_before_any_work_leaves_no_new_folder(tmp_path):
    for folder in (tmp_path / "new", tmp_path):
        with pytest.raises(KeyboardInterrupt), own_folder(folder, {}):
            raise KeyboardInterrupt
    assert tmp_path.is_dir() and not (tmp_path / "new").exists()


def test_a_file_is_replaced_only_if_all_of_it_is_ours_or_by_force(tmp_path):
    path, read = tmp_path / "out.jsonl", lines_of(Reject)
    check_output_file(tmp_path / "new" / "out.json", read)
    for content in ("", REJECT * 3):
        path.write_text(content)
        check_output_file(path, read)
    for content in (REJECT * 999 + "my notes", REJECT.replace("}", ',"mine":1}'), "\xff"):
        path.write_text(content, "latin-1")
        with pytest.raises(InputError, match=r"already holds something else.*--force"):
            check_output_file(path, read)
        check_output_file(path, read, force=True)
    for taken, cause in {tmp_path: "a folder", path / "below": "not a writable folder"}.items():
        with pytest.raises(InputError, match=cause):
            check_output_file(taken, read, force=True)


def test_staging_clears_what_a_killed_run_left_and_refuses_a_second_run(tmp_path):
    (left := tmp_path / ".out.partial/work/half").mkdir(parents=True)
    with staging(tmp_path / "out") as folder:
        assert not left.exists()
        with pytest.raises(InputError, match="another run"), staging(tmp_path / "out"):
            pass
        assert folder.is_dir()
    assert not list(tmp_path.iterdir())
