"""Find the tubes that stand out."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.destination import check_destination
from sc_mixtest._adata.labels import Key, Labels, Mask, read_mask
from sc_mixtest._adata.store import write_result
from sc_mixtest._checks import Seed, required_key, seed_from, thread_count, whole_number
from sc_mixtest._core.groups import at_most, rows_by_code
from sc_mixtest._core.tubes import channels as channel_rule
from sc_mixtest._core.tubes import counts, quality, swaps
from sc_mixtest._core.tubes.design import Tubes
from sc_mixtest._core.tubes.histograms import histograms
from sc_mixtest._core.types import Bools, Floats
from sc_mixtest._docs import documented
from sc_mixtest._messages import keeps_warnings
from sc_mixtest._words import ALPHA, listed
from sc_mixtest.tl._sample_inputs import Channels, acquired_events, read_channels, read_tubes, with_doses_as_labels
from sc_mixtest.tl._without_samples import find_test, pvalues_without

_THRESHOLDS = {
    "fewest_events": counts.FEWEST_EVENTS,
    "least_share_of_events": counts.LEAST_SHARE,
    "least_gap": channel_rule.LEAST_GAP,
    "least_gap_ratio": channel_rule.LEAST_RATIO,
    "fewest_tubes": channel_rule.FEWEST_TUBES,
    "least_position": swaps.LEAST_POSITION,
    "least_separation": swaps.LEAST_SEPARATION,
    "fewest_replicates": swaps.FEWEST_REPLICATES,
    "least_shift": quality.LEAST_SHIFT,
    "least_untested_shift": quality.LEAST_UNTESTED_SHIFT,
    "alpha": ALPHA,
}


@documented
@keeps_warnings
def check_samples(
    adata: AnnData,
    sample_key: Key,
    *,
    groupby: Key | None = None,
    block_key: Key | None = None,
    replicate_key: Key | None = None,
    test_key: str | None = None,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    max_cells: int = 5000,
    mask_obs: Mask = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
    key_added: str = "samples",
    copy: bool = False,
) -> AnnData | None:
    """Find the tubes that stand out, and the quality channels in which groups differ. No tube is dropped.

    A tube is flagged if it has too few events, if a channel is unlike that of its peers, as after a missed stain, or
    if it resembles another group more than its own, as after a swap of labels. Viability, DNA and bead channels are
    read from the representation and from ``obsm["quality"]``.

    Parameters
    ----------
    $adata
    sample_key
        The column of ``obs`` that names the tubes, or a list of columns. A name that is used in several groups, blocks
        or replicates stands for a tube in each.
    groupby
        The column of groups, or a list of columns. A tube's peers are then its own group. Without it, all tubes are
        peers, and neither labels nor groups are checked.
    block_key
        A column of blocks, such as the days of acquisition, or a list of columns. What the tubes of a block share is
        not held against them.
    replicate_key
        The column of animals or donors, or a list of columns. One that is in several groups is judged by the difference
        between its tubes. By default, each tube is a replicate.
    test_key
        A stored test to run again without the flagged tubes, which leaves the stored one as it is. By default, a
        population test of the same groups, if there is one.
    use_rep
        The channels: ``"X"``, a key of ``obsm``, or ``"layers/<name>"``. By default, the markers of ``X`` if it has at
        most 200 variables, and else the PCA.
    $n_pcs
    max_cells
        The most cells of each tube to look at, taken at random.
    $mask_obs
    $n_jobs
    $rng
    $key_added
    $copy

    Returns
    -------
    Writes ``uns[key_added]``, which `sc_mixtest.get.samples`, `sc_mixtest.get.verdict` and `sc_mixtest.pl.channels`
    read. Beside the settings it has the tables ``samples``, ``channels`` (each tube's histogram and gap to its peers in
    each channel), ``quality`` if there are groups and quality channels, and ``without`` if a test was run again.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_samples()
    >>> adata.X[(adata.obs["sample"] == "sham 2").to_numpy(), 0] = 0
    >>> smt.tl.check_samples(adata, "sample", groupby="condition")
    >>> smt.get.samples(adata).query("flag != ''")[["sample", "flag", "feature"]].to_numpy().tolist()
    [['sham 2', 'unlike its peers in marker 1', 'marker 1']]
    """
    check_destination(adata, key_added, (), copy)
    max_cells, seed = whole_number("max_cells", max_cells, counts.FEWEST_EVENTS), seed_from(rng)
    thread_count(n_jobs)
    keys = {"groupby": groupby, "block_key": block_key, "replicate_key": replicate_key}
    labelled = with_doses_as_labels(adata, groupby)
    cells, tubes, sample_key = read_tubes(
        labelled, {"sample_key": required_key("sample_key", sample_key), **keys}, mask_obs
    )
    mask = read_mask(adata, mask_obs)
    test = find_test(adata, test_key, groupby, mask)
    names, groups = cells.labels["sample_key"], cells.labels.get("groupby")
    members = rows_by_code(names.codes, len(names.names))
    generator = np.random.default_rng(seed)
    chosen = [at_most(rows, max_cells, generator) for rows in members]
    channels = read_channels(adata, use_rep, n_pcs, cells.used, np.concatenate(chosen))
    samples = np.split(channels.values, np.cumsum([len(rows) for rows in chosen])[:-1])

    n_cells, n_events = np.array([len(rows) for rows in members]), acquired_events(adata, names.names)
    n_events = n_cells if n_events is None else n_events
    is_small = counts.too_few(n_events) | counts.too_few(n_cells)
    resembled, telling = np.full((2, len(samples)), -1)
    markers = [x[:, : len(channels.markers)] for x, small in zip(samples, is_small, strict=True) if not small]
    swapped = swaps.resembled_groups(swaps.profiles(markers), tubes.among(~is_small))
    resembled[~is_small], telling[~is_small] = swapped
    # A mislabelled tube is compared with the group that it resembles, so that one mistake gives one flag.
    as_they_look = Tubes(np.where(resembled < 0, tubes.group, resembled), tubes.block, tubes.replicate)
    gaps = channel_rule.channel_gaps(samples, as_they_look, ~is_small)

    table = pd.DataFrame({"sample": names.names, "n_cells": n_cells, "n_events": n_events})
    if groups:
        table.insert(1, "group", groups.categorical(tubes.group))
    others = [groups.names[code] if groups and code >= 0 else "" for code in resembled]
    table = table.join(_flags(channels.names, is_small, others, list(telling), gaps))
    tables = {"samples": table, "channels": _channel_table(names, channels, samples, gaps)}
    if groups and channels.quality and len(set(tubes.group[~is_small])) > 1:
        own = [x[:, len(channels.markers) :] for x, small in zip(samples, is_small, strict=True) if not small]
        tables["quality"] = _quality_table(groups, channels, quality.group_shifts(own, tubes.among(~is_small)))
    if test and (flagged := np.flatnonzero(table["flag"] != "")).size:
        tables["without"] = pvalues_without(adata, test, mask & ~np.isin(names.codes, flagged), n_jobs)
    params = {
        "sample_key": sample_key,
        **keys,
        **vars(channels.representation),
        "n_dims": len(channels.markers),
        "quality_channels": list(channels.quality),
        "ignored_channels": channels.ignored,
        "labels_checked": len(swaps.groups_to_check(tubes.among(~is_small))) > 1,
        "test_key": test and test.key,
        "test_tool": test and test.tool,
        "max_cells": max_cells,
        "rng": seed,
        **_THRESHOLDS,
        **cells.counts,
    }
    watched = [sample_key, groupby] if labelled is adata else []
    return write_result(adata, key_added, "check_samples", params, tables, labels=watched, copy=copy)


def _flags(
    channels: list[str], is_small: Bools, resembled: list[str], telling: list[int], gaps: channel_rule.Gaps
) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    for tube, (small, other) in enumerate(zip(is_small, resembled, strict=True)):
        odd = [channels[at] for at in np.argsort(-abs(gaps.gap[tube])) if gaps.stands_out[tube, at]]
        reasons = {"too few events": small, f"resembles {other}": other, f"unlike its peers in {listed(odd, 3)}": odd}
        rows.append(
            {
                "flag": "; ".join(reason for reason, holds in reasons.items() if holds),
                "feature": odd[0] if odd else channels[telling[tube]] if other else "",
                "too_few": bool(small),
                "resembles": other,
            }
        )
    return pd.DataFrame(rows)


def _channel_table(names: Labels, channels: Channels, samples: list[Floats], gaps: channel_rule.Gaps) -> pd.DataFrame:
    low, high, shares = histograms(samples)
    tube, channel = np.indices(shares.shape[:2]).reshape(2, -1)
    bins = {f"bin_{number}": column for number, column in enumerate(shares.reshape(len(tube), -1).T)}
    return pd.DataFrame(
        {
            "sample": names.categorical(tube),
            "channel": np.array(channels.names, object)[channel],
            "gap": gaps.gap.ravel(),
            "stands_out": gaps.stands_out.ravel(),
            "low": low[channel],
            "high": high[channel],
            **bins,
        }
    )


def _quality_table(groups: Labels, channels: Channels, shifts: quality.Shifts) -> pd.DataFrame:
    is_tested = ~np.isnan(shifts.pvalue_adj)
    is_shown = (shifts.pvalue_adj <= ALPHA) & (shifts.shift >= quality.LEAST_SHIFT)
    return pd.DataFrame(
        {
            "channel": list(channels.quality),
            "kind": list(channels.quality.values()),
            "higher": groups.categorical(shifts.higher),
            "lower": groups.categorical(shifts.lower),
            "shift": shifts.shift,
            "pvalue_adj": shifts.pvalue_adj,
            "differs": np.where(is_tested, is_shown, shifts.shift >= quality.LEAST_UNTESTED_SHIFT),
        }
    )
