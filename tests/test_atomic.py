import os

import pytest

from cannery.atomic import replacing


def test_the_file_changes_only_on_success(tmp_path):
    (file := tmp_path / "file").write_text("old")
    with pytest.raises(ZeroDivisionError), replacing(file) as draft:
        draft.write_text("half") / 0
    assert (file.read_text(), os.listdir(tmp_path)) == ("old", ["file"])
    with replacing(file) as draft:
        draft.write_text("new")
        assert file.read_text() == "old"
    assert (file.read_text(), os.listdir(tmp_path)) == ("new", ["file"])


def test_links_and_pipes_are_written_through(tmp_path):
    (tmp_path / "link").symlink_to("target")
    with replacing(tmp_path / "link") as draft:
        draft.write_text("new")
    assert (tmp_path / "target").read_text() == "new"
    os.mkfifo(tmp_path / "pipe")
    with replacing(tmp_path / "pipe") as draft:
        assert draft.is_fifo()


def test_an_error_names_the_users_file(tmp_path):
    with (
        pytest.raises(FileNotFoundError, match="no/file'"),
        replacing(tmp_path / "no/file") as draft,
    ):
        draft.write_text("new")
