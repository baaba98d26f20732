import json
import zipfile

import apache_beam as beam
import pytest
import torch
from apache_beam.testing.util import assert_that, equal_to

from scenemill.parse.seq2graph.lexicon import Lexicon
from scenemill.parse.seq2graph.parser import Parser
from scenemill.parse.seq2graph.settings import Architecture
from scenemill.pipelines.engine import jobs
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.parsing import ParsedQuestion, ParseQuestions
from scenemill.pipelines.parsing import questions as parsed_file
from scenemill.pipelines.parsing.questions import PARSED, parse_file
from scenemill.schema.counts import REJECTS
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.question import ProgramQuestion, Question
from scenemill.store.shards import ShardWriter, receipt_path

TEXTS = {f"{n:02d}": f"Is the thing{n} {'very ' * (n % 3)}red?" for n in range(30)}
ALONE = Execution(workers=1)


def save_parser(folder, seed=0):
    torch.manual_seed(seed)
    parser = Parser(Architecture(width=8), Lexicon(("red",), (("attribute", "name"),), {}, {}))
    parser.save(folder)
    return [parsed.program for parsed in parser.parse(list(TEXTS.values()))]


@pytest.fixture
def paths(tmp_path, monkeypatch):
    monkeypatch.setattr(parsed_file, "_SPAN_BYTES", 500)
    monkeypatch.setattr(parsed_file, "_QUESTIONS_A_SECOND", 0.1)
    records = {key: {"question": text, "imageId": "1"} for key, text in TEXTS.items()}
    records |= {"empty": {"question": "?", "imageId": "1"}, "broken": {}}
    (tmp_path / "q.json").write_text(json.dumps(records))
    return tmp_path / "q.json", tmp_path / "parser", tmp_path / "out"


@pytest.mark.parametrize("workers", [1, 2])
def test_the_shards_hold_what_the_python_call_gives(paths, workers):
    programs = save_parser(paths[1])
    output = parse_file(*paths, Execution(workers=workers))
    rows = list(output.records(PARSED, ParsedQuestion))
    assert [(row.question_id, row.text) for row in rows] == list(TEXTS.items())
    assert [row.program for row in rows] == programs
    assert len(output.paths(PARSED)) > 2
    assert output.manifest.figures == {"questions": 32, "parsed": 30, "rejected": 2}
    reasons = {reject.record: reject.reason for reject in output.records(REJECTS, Reject)}
    assert reasons == {"empty": "question has no words", "broken": "malformed record"}


def test_a_second_call_does_only_the_missing_shards_and_never_mixes_parsers(paths):
    save_parser(paths[1])
    first, second, *_ = parse_file(*paths, ALONE).paths(PARSED)
    before = [path.stat().st_ino for path in (first, second)]
    receipt_path(paths[2], second.stem).unlink()
    parse_file(*paths, ALONE)
    assert (first.stat().st_ino == before[0], second.stat().st_ino == before[1]) == (True, False)

    programs = save_parser(paths[1], seed=1)
    with pytest.raises(InputError, match="earlier work that differs in parser;"):
        parse_file(*paths, ALONE)
    output = parse_file(*paths[:2], paths[2].with_name("new"), ALONE)
    assert [row.program for row in output.records(PARSED, ParsedQuestion)] == programs


def test_an_id_that_is_repeated_in_another_shard_is_refused(paths):
    save_parser(paths[1])
    paths[0].write_text(paths[0].read_text().replace('"29"', '"00"'))
    with pytest.raises(InputError, match=r"q\.json: the key '00' occurs twice"):
        parse_file(*paths, ALONE)
    paths[0].write_text(json.dumps({"1": {"question": "Red?", "imageId": "1"}}))
    assert parse_file(*paths, ALONE).manifest.rows == {PARSED: 1}


def test_a_folder_of_shards_is_read_like_a_file(paths, tmp_path):
    programs = save_parser(paths[1])
    writer = ShardWriter(tmp_path, "part")
    questions = [ProgramQuestion(key, "1", text, "", ()) for key, text in TEXTS.items()]
    writer.write_records("test", questions, ProgramQuestion, "question_id")
    writer.write_records("other", [Reject("a", "b", "c")], Reject, "record")
    writer.finish()
    with pytest.raises(InputError, match=r"part\.parquet: not a shard of questions"):
        parse_file(tmp_path / "other", *paths[1:], ALONE)
    output = parse_file(tmp_path / "test", *paths[1:], ALONE)
    assert [row.program for row in output.records(PARSED, ParsedQuestion)] == programs


def test_files_in_one_zip_are_read_and_told_apart(paths, tmp_path):
    programs = save_parser(paths[1])
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(paths[0], "a.json")
        archive.writestr("b.json", json.dumps({"1": {"question": "Red?", "imageId": "1"}}))
    output = parse_file(tmp_path / "all.zip" / "a.json", *paths[1:], ALONE)
    assert [row.program for row in output.records(PARSED, ParsedQuestion)] == programs
    with pytest.raises(InputError, match="differs in questions"):
        parse_file(tmp_path / "all.zip" / "b.json", *paths[1:], ALONE)


@pytest.mark.parametrize(
    ("content", "message"), [("{}", "holds no question"), ('{"1": {}}', "does not hold GQA")]
)
def test_a_wrong_file_leaves_no_folder(paths, content, message):
    save_parser(paths[1])
    paths[0].write_text(content)
    with pytest.raises(InputError, match=message):
        parse_file(*paths, ALONE)
    assert not paths[2].exists()


def test_a_gpu_is_shared_by_few_workers_however_many_cores_there_are(paths, monkeypatch):
    save_parser(paths[1])
    asked = []

    def alone(step, calls, workers, on_beam):
        asked.append(workers)
        jobs.run_here(step, iter(calls), on_beam)

    monkeypatch.setattr(parsed_file, "gpu_count", lambda: 1)
    monkeypatch.setattr(parsed_file, "_WORKERS_ON_A_GPU", 2)
    monkeypatch.setattr(jobs, "run_in_pool", alone)
    parse_file(*paths, Execution(workers=64))
    assert asked == [2]


def test_the_transform_fits_into_another_pipeline(tmp_path):
    expected = [*save_parser(tmp_path), "question has no words"]
    questions = [Question(key, "1", text) for key, text in (TEXTS | {"empty": ""}).items()]
    with beam.Pipeline("FnApiRunner") as pipeline:
        parsed = pipeline | beam.Create(questions) | ParseQuestions(str(tmp_path))
        results = parsed | beam.Map(lambda row: getattr(row, "program", None) or row.reason)
        assert_that(results, equal_to(expected))
