"""The outcome of a comparison of embeddings, in plain words."""

from typing import Any

import numpy as np
from anndata import AnnData

from sc_mixtest._words import listed
from sc_mixtest.get._integrations import integrations

_MOST_NAMED = 3
_INDISTINCT = 0.6  # Two states laid on each other have 0.5 at best, even if no embedding shows them apart.


def verdict(adata: AnnData, key: str = "integrations") -> list[str]:
    """Return sentences on which embedding leads, how firmly, and why any is not ranked.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_batches()
    >>> smt.tl.compare_integrations(adata, ["X_pca", "X_noise"])
    >>> smt.get.verdict(adata)[0]
    'X_pca is the only embedding that can be ranked.'
    """
    summary = integrations(adata, key=key).query("weighting == 'states'")
    states = integrations(adata, "state", key=key)
    ranked = summary[summary["verdict"] == "ranked"]
    names = list(ranked["use_rep"])
    if not names:
        sentences = ["No embedding can be ranked."]
    elif len(names) == 1:
        sentences = [f"{names[0]} is the only embedding that can be ranked."]
    else:
        pair = integrations(adata, "pair", key=key).set_index(["use_rep", "other"]).loc[names[0], names[1]]
        sentences = _lead(names[0], names[1], pair, is_tied=ranked["rank"].iloc[1] == 1)

    if names:
        weakest = states[states["use_rep"] == names[0]].sort_values("purity").iloc[0]
        if weakest["purity"] < _INDISTINCT:
            sentences.append(
                f"In {names[0]}, the least distinct state is {weakest['state']!r} (purity {weakest['purity']:z.2f}), "
                f"which lies among {weakest['nearest_other_state']!r}."
            )

    for name, reason in summary.loc[summary["verdict"] != "ranked", ["use_rep", "verdict"]].to_numpy():
        lost = list(states.loc[(states["use_rep"] == name) & states["lost"], "state"])
        why = {
            "no state structure": "its states are no more distinct than in noise",
            "loses states": f"it loses {listed(map(repr, lost), _MOST_NAMED)} among other states",
            "purity not assessed": "there are too few states or cells to tell it from noise",
            "mixing not assessed": "no state has enough cells from two batches",
        }
        sentences.append(f"{name} is not ranked: {why[reason]}.")
    return sentences


def _lead(first: str, second: str, pair: Any, *, is_tied: bool) -> list[str]:
    low, high = pair["resampled_states_low"], pair["resampled_states_high"]
    interval = "" if np.isnan(low) else f" (95% interval from resampling states: {low:+.3f} to {high:+.3f})"
    margins = (
        f"Against {second}, the mean mixing of {first} is {pair['mixing_difference']:+.3f}{interval} and its mean "
        f"purity {pair['purity_difference']:+z.3f}."
    )
    if is_tied and not pair["mixing_difference"]:
        return [f"{first} and {second} tie for first."]
    if is_tied:
        return [f"There is no winner: {first} and {second} trade mixing against purity.", margins]
    is_firm = low > 0 and pair["n_beats"] > pair["n_beaten"]
    return [
        f"{first} ranks first{'' if is_firm else ', but its lead is not firm'}: it beats {second} in "
        f"{pair['n_beats']:.0f} of {pair['n_states']:.0f} states, and is beaten in {pair['n_beaten']:.0f}.",
        margins,
    ]
