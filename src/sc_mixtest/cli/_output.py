"""Put a result in its folder, whole or not at all."""

import json
import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from sc_mixtest.cli._messages import say
from sc_mixtest.cli._part import Part
from sc_mixtest.cli._report import render
from sc_mixtest.cli._spreadsheets import write_csv, write_workbook

REPORT, SETTINGS = "report.html", "settings.json"
_TABLES = (
    "cross_entropy_test|overlap_test|cross_entropy_cells|sample_distances|samples_used|channels_used|"
    "mixing_states|mixing_batches|mixing_summary|mixing_cells|integrations_pairs"
)
_FIGURES = (
    r"cross_entropy_cdf(_\d+)?|map_enrichment|map_cross_entropy|(dendrogram|distances)_(linf|overlap)|"
    "mixing_table|mixing_distribution|batch_composition|integrations"
)
_OURS = re.compile(rf"({_TABLES})\.csv|({_FIGURES})\.(png|pdf)|report\.html|tables\.xlsx|settings\.json")


class Destination:
    """The ``--out`` folder. Only the files that an earlier result lists as its own are ever replaced."""

    def __init__(self, folder: Path, overwrite: bool) -> None:
        self.folder, self.overwrite = folder.resolve(), overwrite
        self._check()
        try:
            self._workspace().cleanup()
        except OSError as error:
            raise ValueError(f"--out {folder} cannot be written to: {error.strerror}. Choose another folder.") from None

    def protect(self, inputs: Iterable[Path]) -> None:
        """Refuse a folder in which writing would change an input."""
        for path in map(Path.resolve, inputs):
            if self.folder.is_relative_to(path) or (path.parent == self.folder and _OURS.fullmatch(path.name.lower())):
                raise ValueError(
                    f"Writing to --out {self.folder} would change the input {path.name}. Choose another folder."
                )

    def write(self, parts: Sequence[Part]) -> None:
        """Write everything aside, then move it into place."""
        with self._workspace() as workspace:
            new, old = Path(workspace, "new"), Path(workspace, "old")
            new.mkdir()
            _write_files(new, parts)
            self._check()
            if self.folder.exists():
                old.mkdir()
                self._exchange(new, old)
            else:
                self.folder.parent.mkdir(parents=True, exist_ok=True)
                new.rename(self.folder)
        for part in parts:
            say(part.headline)
        say(f"Open {self.folder / REPORT}")

    def _exchange(self, new: Path, old: Path) -> None:
        """Move file by file, since the folder may be a mount point or hold the user's files, and undo on failure.

        The report leaves first and arrives last, so it never stands beside another run's tables.
        """
        moves = [(path, old / path.name) for path in sorted(self._existing(), key=lambda path: path.name != REPORT)]
        moves += [
            (path, self.folder / path.name) for path in sorted(new.iterdir(), key=lambda path: path.name == REPORT)
        ]
        done = []
        try:
            for source, target in moves:
                done.append((source, target))
                source.rename(target)
        except BaseException:
            for source, target in reversed(done):
                if not source.exists():
                    target.rename(source)
            raise

    def _existing(self) -> list[Path]:
        paths = self.folder.iterdir() if self.folder.is_dir() else ()
        return [path for path in paths if _OURS.fullmatch(path.name.lower())]

    def _check(self) -> None:
        existing = self._existing()
        try:
            written = json.loads((self.folder / SETTINGS).read_bytes())["sc_mixtest_files"]
        except (OSError, ValueError, KeyError, TypeError):
            written = []
        if foreign := [path for path in existing if path.name not in written or path.is_dir()]:
            raise ValueError(f"{foreign[0]} is not part of a result, but has the name of one. Choose another --out.")
        if existing and not self.overwrite:
            raise ValueError(
                f"{self.folder} already holds a result. Add --overwrite to replace it, or choose another --out."
            )

    def _workspace(self) -> tempfile.TemporaryDirectory[str]:
        nearest = next(path for path in (self.folder, *self.folder.parents) if path.exists())
        return tempfile.TemporaryDirectory(prefix=".sc-mixtest-", dir=nearest)


def _write_files(folder: Path, parts: Sequence[Part]) -> None:
    tables = {name: table for part in parts for name, table in part.tables.items()}
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    write_workbook(
        {name: table for name, table in tables.items() if not name.endswith("_cells")}, folder / "tables.xlsx"
    )
    for figure in (figure for part in parts for figure in part.figures):
        (folder / f"{figure.name}.png").write_bytes(figure.png)
        (folder / f"{figure.name}.pdf").write_bytes(figure.pdf)
    settings = {key: value for part in parts for key, value in part.settings.items()}
    (folder / REPORT).write_text(render(parts), encoding="utf-8")
    settings["sc_mixtest_files"] = sorted([SETTINGS, *(path.name for path in folder.iterdir())])
    (folder / SETTINGS).write_text(json.dumps(settings, indent=2), encoding="utf-8")
