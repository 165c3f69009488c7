import json

from cannery import cache


def test_clearing_reports_what_went_and_spares_what_is_in_use(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("CANNERY_CACHE_DIR", str(tmp_path / "cache"))
    assert "0.0 MiB of 10,240.0 MiB" in cli("cache").stdout
    assert not cache.root().exists()
    held, idle = (
        cache.obtain(
            "area", cache.key(size), lambda path, n=size: (path / "f").write_bytes(bytes(n))
        )
        for size in (10, 20)
    )
    idle.close()
    assert json.loads(cli("cache", "prune", "--json").stdout)["bytes"] == 30
    report = json.loads(cli("cache", "clear", "--json").stdout)
    assert report["removed"] == {"entries": 1, "bytes": 20}
    assert report["areas"] == {"area": {"entries": 1, "bytes": 10}}
    assert held.path.exists()
