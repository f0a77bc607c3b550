"""A report replaces only its own files, and all of them or none."""

import os
import shutil
from pathlib import Path

import pytest
from commands import snapshot

from sc_mixtest._report.folder import Folder

OLD = {"report.html": b"old page", "a.csv": b"old a", "b.csv": b"old b"}
NEW = {"report.html": b"new page", "a.csv": b"new a", "c.csv": b"new c"}


@pytest.fixture
def earlier(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Folder("out", overwrite=False).write(OLD, {})
    Path("out/notes.txt").write_text("mine")
    return snapshot()


def contents():
    return {path.name: path.read_bytes() for path in Path("out").iterdir() if path.name != "settings.json"}


@pytest.mark.parametrize("moves", range(8))
def test_a_stop_or_a_kill_between_any_two_moves(earlier, moves, monkeypatch, tmp_path_factory):
    rename, count, killed = Path.rename, iter(range(99)), tmp_path_factory.mktemp("killed") / "out"

    def interrupted(source, target):
        if next(count) == moves:
            shutil.copytree("out", killed)  # What a kill, which allows no cleaning up, would leave.
            raise KeyboardInterrupt
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", interrupted)
        with pytest.raises(KeyboardInterrupt):
            Folder("out", overwrite=True).write(NEW, {})
    assert snapshot() == earlier

    monkeypatch.chdir(killed.parent)
    assert Path("out/report.html").exists() == (moves == 0)
    folder = Folder("out", overwrite=True)
    assert snapshot() == earlier
    folder.write(NEW, {})
    assert contents() == NEW | {"notes.txt": b"mine"}


def test_a_file_of_the_users_is_never_replaced(earlier):
    Path("out/c.csv").write_text("mine")
    before = snapshot()
    with pytest.raises(ValueError, match=r"c\.csv is not part of a result"):
        Folder("out", overwrite=True).write(NEW, {})
    with pytest.raises(ValueError, match="overwrite=True"):
        Folder("out", overwrite=False)
    assert snapshot() == before


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
def test_files_are_staged_with_the_usual_permissions(earlier):
    Path("usual").mkdir()
    with Folder("out", overwrite=True)._workspace() as workspace:
        assert {path.stat().st_mode for path in (workspace, workspace / "new")} == {Path("usual").stat().st_mode}
