"""Where on a map the groups differ."""

import pandas as pd

from sc_mixtest._adata.labels import key_columns, key_name
from sc_mixtest._words import counted, map_name, quoted
from sc_mixtest.get._enrichment import is_current
from sc_mixtest.get._kinds import phrases
from sc_mixtest.get._kinds.kind import DIFFER, Figure, Kind

_MOST_PANELS, _MOST_FINDINGS = 100, 6


class Enrichment(Kind):
    """A picture of the differences, which tests nothing."""

    tools = ("enrichment",)
    question = DIFFER
    title = "The groups on the map"
    order = 35

    @property
    def _others(self) -> str:
        if self.params["reference"] is not None:
            return quoted(self.params["reference"])
        return "the other group" + "s" * int(self.params["n_groups"] > 2)

    def verdict(self) -> list[str]:
        """Say how much of the map is strongly coloured."""
        groups, values = self.result.table("groups")["group"], self.result.table("values")["enrichment"]
        by_group = values.to_numpy().reshape(len(groups), -1)
        shares = pd.DataFrame({"up": (by_group >= 1).mean(axis=1), "down": (by_group <= -1).mean(axis=1)}, index=groups)
        if self.params["n_groups"] == 2:
            shares = shares.head(1)
        strongest = shares.iloc[(-shares.sum(axis=1)).to_numpy().argsort(kind="stable")].head(_MOST_FINDINGS)
        return [
            f"The {map_name(self.params['basis'])} map shows where each group is commoner or rarer than "
            f"{self._others}. It is a picture, and not a test.",
            *(
                f"{quoted(group)} is clearly commoner than {self._others} (twice or more) in {_part(up)} of the map, "
                f"and clearly rarer (half or less) in {_part(down)}."
                for group, up, down in strongest.itertuples()
            ),
        ]

    def methods(self) -> list[str]:
        """Describe the densities and their shrinkage."""
        used = self.params
        unit = "group" if used["replicate_key"] is None else f"replicate ({key_name(used['replicate_key'])})"
        strata = [f"blocks ({key_name(used['block_key'])})"] if used["block_key"] else []
        strata += ["pairs"] * (used["pairing"] in {"paired", "partly paired"})
        within = f", within {' and '.join(strata)}" if strata and not used["confounded"] else ""
        shrinkage = (
            "It was multiplied by max(0, 1 − t₀²/t²), where t compares the replicates' densities, with the larger of "
            f"Welch's and the pooled variance, and t₀ is its two-sided critical value at {used['alpha']}."
        )
        return [
            f"Around each of {len(self.result.table('places')):,} cells on the {map_name(used['basis'])} map, the "
            f"density of a {unit} was the share of its cells among the {used['n_neighbors']:,} nearest.",
            f"Enrichment is the log2 ratio of a group's ({key_name(used['groupby'])}) mean density to that of "
            f"{self._others}{within}, with the density of {used['prior_cells']} cells added to both.",
            shrinkage if used["degrees_of_freedom"] else "",
            phrases.cells(used),
        ]

    def left_out(self) -> list[str]:
        """Name what has no panel."""
        sentences = []
        if n_groups := self.params["n_groups_left_out"]:
            sentences.append(f"The enrichment map leaves out {counted(n_groups, 'group')} with no cells to compare.")
        if len(self.result.table("groups")) > _MOST_PANELS:
            sentences.append(f"The enrichment map is drawn for at most {_MOST_PANELS} groups.")
        return sentences

    def glossary(self) -> dict[str, str]:
        """Explain the colour scale."""
        return {
            "Enrichment": f"How much commoner a group's cells are at a place on the map than those of {self._others}: "
            "1 is twice as common, 2 is four times, and −1 is half. These are shares of each sample's cells, so a rise "
            "in one place lowers all the others."
        }

    def figures(self) -> list[Figure]:
        """Return the enrichment, and the cells by group and by sample."""
        used, adata, figures = self.params, self.adata, []
        if len(self.result.table("groups")) <= _MOST_PANELS:
            doubt = " Places where the replicates disagree are left pale." * bool(used["degrees_of_freedom"])
            caption = (
                f"Where the groups differ. Every panel is the same map: red where the group is commoner than "
                f"{self._others}, and blue where it is rarer.{doubt} Small, faint patches arise by chance."
            )
            options = {"groupby": used["groupby"], "color": "enrichment", "key": self.key}
            figures.append(Figure("map_enrichment", caption, "embedding", options))
        if not is_current(adata, self.result):
            return figures
        groups, options = key_columns(used["groupby"]), {"color": "group", "basis": used["basis"]}
        caption = "The cells on the map, coloured by group. Each dot is a cell, and cells that are alike lie together."
        figures.append(Figure("map_groups", caption, "embedding", options | {"groupby": used["groupby"]}))
        samples = ["sample"] if "sample" in adata.obs.columns else [*groups, *key_columns(used["replicate_key"])]
        if samples != groups:
            caption = (
                "The same map, coloured by sample. An island of one colour belongs to one sample, not to its group."
            )
            figures.append(
                Figure("map_samples", caption, "embedding", options | {"groupby": list(dict.fromkeys(samples))})
            )
        return figures


def _part(share: float) -> str:
    return "none" if not share else "under 1%" if share < 0.01 else f"{share:.0%}"
