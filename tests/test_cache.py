import os

import pytest

from cannery import CanneryError, UsageError, cache
from tests.ops.projects import finish, start_python, wait_for

MAKE = """
import sys, time
from pathlib import Path
from cannery import cache
def make(folder):
    with open(sys.argv[1], "a") as log:
        log.write("made ")
    (folder / "file").write_text("half")
    time.sleep(float(sys.argv[2]))
    (folder / "file").write_text("whole")
print((cache.obtain("area", cache.key(1), make).path / "file").read_text())
"""


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CANNERY_CACHE_DIR", str(tmp_path / "cache"))


def entry(name, size=100):
    return cache.obtain("area", cache.key(name), lambda path: (path / "f").write_bytes(bytes(size)))


def test_many_processes_make_an_entry_once(tmp_path):
    children = [start_python(MAKE, tmp_path / "log", 0.5) for _ in range(6)]
    assert list(map(finish, children)) == ["whole"] * 6
    assert (tmp_path / "log").read_text() == "made "


def test_a_killed_maker_leaves_nothing_behind(tmp_path):
    victim = start_python(MAKE, tmp_path / "log", 600)
    wait_for((tmp_path / "log").exists)
    victim.kill()
    victim.communicate()
    assert cache.find("area", cache.key(1)) is None
    assert finish(start_python(MAKE, tmp_path / "log", 0)) == "whole"
    assert len(os.listdir(cache.root() / "area")) == 2  # the entry and its lock


def test_a_failed_maker_publishes_nothing():
    with pytest.raises(ZeroDivisionError):
        cache.obtain("area", cache.key(1), lambda _: 1 / 0)
    assert cache.find("area", cache.key(1)) is None


def test_the_least_recently_used_idle_entries_go_first():
    held, paths = entry("held"), [entry(name).path for name in "ab"]
    for age, path in enumerate([held.path, *paths]):
        os.utime(path.with_suffix(".lock"), (age, age))
    assert [usage.path for usage in cache.prune(200)] == paths[:1]
    assert [usage.path for usage in cache.listing()] == [held.path, paths[1]]


def test_the_cache_keeps_to_its_cap_by_itself(monkeypatch):
    monkeypatch.setenv("CANNERY_CACHE_GIB", "0.000001")
    for name in range(5):
        entry(name, 400).close()
    assert sum(usage.size for usage in cache.listing()) == 800


def test_a_workspace_in_use_is_spared_and_keeps_its_files():
    with cache.workspace("area", cache.key(1)) as folder:
        (folder / "f").write_text("kept")
        assert cache.prune(0) == []
    assert (cache.peek("area", cache.key(1)) / "f").read_text() == "kept"


def test_clearing_leaves_files_that_are_not_the_caches():
    entry(1).close()
    (other := cache.root() / "area/poetry.lock").write_text("")
    cache.prune(0)
    assert list(other.parent.iterdir()) == [other]


def test_the_cache_is_private_and_one_that_is_not_is_refused():
    area = entry(1).path.parent
    assert [path.stat().st_mode & 0o777 for path in (area, cache.root())] == [0o700, 0o700]
    area.chmod(0o777)
    with pytest.raises(CanneryError, match="Other users can write"):
        entry(1)


def test_a_cap_that_is_no_number_is_named(monkeypatch):
    monkeypatch.setenv("CANNERY_CACHE_GIB", "lots")
    with pytest.raises(UsageError, match="CANNERY_CACHE_GIB"):
        cache.prune()
