"""Put a report's files in their folder, all of them or none."""

import json
import os
import shutil
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sc_mixtest._messages import InputError, named

REPORT, SETTINGS, WORKBOOK = "report.html", "settings.json", "tables.xlsx"
_MANIFEST = "sc_mixtest_files"
_WORKSPACE, _ARRIVING = ".sc-mixtest-", "arriving.json"


class Folder:
    """Where a report goes. Only the files that an earlier report lists as its own are ever replaced."""

    def __init__(self, out: str | os.PathLike[str], overwrite: bool) -> None:
        self.path, self.overwrite = Path(os.path.realpath(Path(out).expanduser())), overwrite
        try:
            for abandoned in self.path.glob(_WORKSPACE + "[0-9a-f]" * 32):
                self._clear(abandoned)
            with self._workspace():
                self._check([REPORT, SETTINGS, WORKBOOK])
        except OSError as error:
            raise InputError(
                f"{named('out', os.fspath(out))} cannot be written to: {error.strerror}. Choose another folder."
            ) from None

    def protect(self, inputs: Iterable[Path]) -> None:
        """Refuse a folder in which writing would change an input."""
        replaced = self._earlier_files()
        for path in map(Path.resolve, inputs):
            if self.path.is_relative_to(path) or path in replaced:
                raise InputError(f"Writing to {self.path} would change the input {path.name}. Choose another folder.")

    def write(self, files: Mapping[str, bytes], settings: Mapping[str, Any]) -> None:
        """Write everything aside, and then move it into place file by file, since the user's files may be there too.

        The page leaves first and arrives last, so it never stands beside another run's tables.
        """
        names = sorted([*files, SETTINGS], key=lambda name: (name == REPORT, name))
        with self._workspace() as workspace:
            for name, contents in files.items():
                (workspace / "new" / name).write_bytes(contents)
            (workspace / "new" / SETTINGS).write_text(json.dumps({**settings, _MANIFEST: sorted(names)}, indent=2))
            self._check(names)
            (workspace / _ARRIVING).write_text(json.dumps(names))
            for path in sorted(self._earlier_files(), key=lambda path: path.name != REPORT):
                path.rename(workspace / "old" / path.name)
            for name in names:
                (workspace / "new" / name).rename(self.path / name)
            (workspace / _ARRIVING).unlink()

    def _earlier_files(self) -> list[Path]:
        try:
            listed = set(json.loads((self.path / SETTINGS).read_bytes())[_MANIFEST])
        except (OSError, ValueError, KeyError, TypeError):
            return []
        return [path for path in self.path.iterdir() if path.name in listed and path.is_file()]

    def _check(self, names: Collection[str]) -> None:
        earlier = self._earlier_files()
        for path in self.path.iterdir():
            if path.name.lower() in names and path not in earlier:
                raise InputError(f"{path} is not part of a result, but has the name of one. Choose another folder.")
        if earlier and not self.overwrite:
            raise InputError(
                f"{self.path} already holds a result. Add {named('overwrite', True)} to replace it, or choose another "
                "folder."
            )

    @contextmanager
    def _workspace(self) -> Iterator[Path]:
        # Not tempfile's folder, whose owner-only permissions files would keep on Windows.
        workspace = self.path / f"{_WORKSPACE}{uuid.uuid4().hex}"
        made = [path for path in workspace.parents if not os.path.lexists(path)]
        try:
            for name in ("new", "old"):
                (workspace / name).mkdir(parents=True)
            yield workspace
        finally:
            self._clear(workspace)
            with suppress(OSError):  # Those that now hold a report stay.
                for path in made:
                    path.rmdir()

    def _clear(self, workspace: Path) -> None:
        """Undo an exchange that did not finish, whether this run's or a killed one's, and remove the workspace."""
        try:
            arriving = json.loads((workspace / _ARRIVING).read_bytes())
        except (OSError, ValueError):  # Nothing has moved yet, or everything has.
            arriving = []
        for name in reversed(arriving):
            if not (workspace / "new" / name).exists() and (self.path / name).exists():
                (self.path / name).rename(workspace / "new" / name)
        if arriving:
            for path in sorted((workspace / "old").iterdir(), key=lambda path: path.name == REPORT):
                path.rename(self.path / path.name)
            (workspace / _ARRIVING).unlink()
        shutil.rmtree(workspace, ignore_errors=True)
