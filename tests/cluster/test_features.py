from scenemill.locations import as_path
from scenemill.pipelines import object_storage
from tests.pipelines.features.files import write_tsv


def test_features_are_imported_from_s3_to_s3(servers, monkeypatch, scenemill, tmp_path):
    servers.s3(monkeypatch)
    object_storage._s3_client.cache_clear()
    content = write_tsv(tmp_path / "f.tsv").read_bytes()
    as_path("s3://bucket/f.tsv").write_bytes(content)
    scenemill("import", "s3://bucket/f.tsv", "--out", "s3://bucket/store")
    scenemill("export", "s3://bucket/store", "--format", "lxmert", "--out", tmp_path / "back.tsv")
    assert (tmp_path / "back.tsv").read_bytes() == content
