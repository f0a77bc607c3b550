"""What is known of each tube."""

from dataclasses import dataclass

import numpy as np

from sc_mixtest._core.types import Bools, Ints


@dataclass(frozen=True)
class Tubes:
    """A code for each tube's group, block and replicate."""

    group: Ints
    block: Ints
    replicate: Ints

    def among(self, kept: Bools | Ints) -> "Tubes":
        """Keep some tubes."""
        return Tubes(self.group[kept], self.block[kept], self.replicate[kept])

    @property
    def is_paired(self) -> bool:
        """Whether some replicate is in several groups."""
        return len(set(zip(self.replicate, self.group, strict=True))) > len(np.unique(self.replicate))
