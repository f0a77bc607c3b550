"""The options of ``compare``."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Request:
    """The options as they were given; `sc_mixtest.cli.compare` describes them."""

    source: Path
    group: str
    replicate: str | None
    cofactor: tuple[str, ...] = ()
    transformed: bool = False
    compensate: bool | None = None
    channels: tuple[str, ...] = ()
    state: str | None = None
    block: str | None = None
    reference: str | None = None
    cells: int | None = None
    method: str | None = None
    basis: str | None = None
    rep: str | None = None
    pcs: int | None = None
    perplexity: float | None = None
    neighbors: int | None = None
    umap_ab: tuple[float, float] | None = None
    correction: str = "holm"
    permutations: int | None = None
    min_cells: int = 10
    seed: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        is_new_umap, is_new_tsne = self.method == "umap", not self.basis and self.method != "umap"
        conflicts = {
            "Give either --cofactor or --transformed, not both.": self.cofactor and self.transformed,
            "--basis names a map that exists, so leave out --map.": self.basis and self.method,
            "--basis needs the values that the map was made from, so leave out --cofactor and --channels.": (
                self.basis and (self.cofactor or self.channels)
            ),
            "--cofactor and --channels apply to X, so leave out --rep.": (
                self.rep not in {None, "X"} and (self.cofactor or self.channels)
            ),
            "--umap-ab describes a map that exists, so it needs --basis.": self.umap_ab and not self.basis,
            "--perplexity is for a t-SNE. For a UMAP, give --neighbors.": is_new_umap and self.perplexity is not None,
            "--neighbors is for a UMAP. For a t-SNE, give --perplexity.": is_new_tsne and self.neighbors is not None,
            "The design's columns cannot be named cross_entropy, which the results use. Rename that column.": any(
                key.startswith("cross_entropy") for key in self.keys
            ),
            "--channels names a channel twice.": len(set(self.channel_names or [])) < len(self.channel_names or []),
        }
        for message, applies in conflicts.items():
            if applies:
                raise ValueError(message)

    @property
    def keys(self) -> list[str]:
        """The columns that the design names."""
        return list(dict.fromkeys(key for key in (self.group, self.replicate, self.state, self.block) if key))

    @property
    def design(self) -> dict[str, Any]:
        """The arguments that both tests share."""
        return {
            "groupby": self.group,
            "replicate_key": self.replicate,
            "state_key": self.state,
            "block_key": self.block,
            "reference": self.reference,
            "correction": self.correction,
            "n_permutations": self.permutations,
            "min_cells": self.min_cells,
        }

    @property
    def running(self) -> dict[str, Any]:
        """The arguments that every tool shares."""
        return {"rng": self.seed, "n_jobs": self.threads}

    @property
    def channel_names(self) -> list[str] | None:
        """The channels, from lists with commas."""
        return [name.strip() for names in self.channels for name in names.split(",") if name.strip()] or None

    @property
    def cofactors(self) -> float | dict[str, float] | None:
        """One cofactor, or one for each channel."""
        found = {}
        for text in self.cofactor:
            channel, _, number = text.rpartition("=")
            try:
                value = float(number)
            except ValueError:
                value = math.nan
            if not 0 < value < math.inf:
                raise ValueError(f"--cofactor {text!r} must be a positive number, such as 5, or CHANNEL=NUMBER.")
            found[channel.strip()] = value
        if len(found) < len(self.cofactor) or ("" in found and len(found) > 1):
            raise ValueError("Give --cofactor once as a number, or once for each channel as CHANNEL=NUMBER.")
        return found.get("", found or None)
