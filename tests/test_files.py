import os

import pytest

from pyshm.files import write_atomically


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path, monkeypatch):
    write_atomically(tmp_path / "model", b"old")

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model"):
        write_atomically(tmp_path / "model", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_overwriting_is_a_choice(tmp_path):
    write_atomically(tmp_path / "a", b"1", overwrite=False)
    with pytest.raises(FileExistsError):
        write_atomically(tmp_path / "a", b"2", overwrite=False)
    assert (tmp_path / "a").read_bytes() == b"1"
    write_atomically(tmp_path / "a", b"3")
    assert (tmp_path / "a").read_bytes() == b"3"


def test_a_link_is_followed_and_kept(tmp_path):
    (tmp_path / "current").symlink_to("real")
    write_atomically(tmp_path / "current", b"1")
    assert (tmp_path / "current").is_symlink() and (tmp_path / "real").read_bytes() == b"1"
