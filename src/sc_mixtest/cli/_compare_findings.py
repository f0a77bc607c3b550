"""A comparison's finding, in plain words."""

from typing import Any

import pandas as pd

from sc_mixtest._words import ALPHA, counted, decimals, listed, p_equals, pvalue, quoted
from sc_mixtest.cli._part import Part
from sc_mixtest.cli._request import Request

_STRICT_ALPHA, _MANY_CELLS = 0.001, 10_000
_MOST_FINDINGS = 8
_GLOSSARY = {
    "Overlap": "How far the groups' cells lie in the same places: 1 for the same distribution, 0 for none in common.",
    "Cross entropy": "One number for each cell: how poorly the map keeps its neighbours near it. It does not record "
    "where the cell is, so it can miss a difference that overlap sees.",
    "L∞": "The largest gap between the groups' distributions of cross entropy, from 0 (none) to 1.",
    "p": "Adjusted for the number of comparisons. The two tests are adjusted separately, so report both. "
    "Groups are said to differ if both are at most 0.05, or one is at most 0.025. "
    "A large p-value does not show that groups are the same.",
}
_CELLS_ALONE = (
    "No replicates were named, so these p-values speak of these cells alone, and not of the conditions that they came "
    "from: any two animals differ. The authors of the cross entropy test advise reading L∞ before p, asking for "
    "p < 0.001 above 10,000 cells, and including technical replicates and a known difference as controls."
)


def describe_findings(part: Part, request: Request, n_samples: int) -> None:
    """Set the headline, the findings, the cautions and the table."""
    both = part.tables["cross_entropy_test"].join(part.tables["overlap_test"], rsuffix="_overlap")
    both["gap"] = both["linf_replicates" if request.replicate else "linf"]
    both["is_strict"] = is_strict = (both["n_cells1"] + both["n_cells2"] > _MANY_CELLS) & (request.replicate is None)
    both["by_entropy"] = (both["pvalue_adj"] <= ALPHA) & (~is_strict | (both["pvalue_adj"] < _STRICT_ALPHA))
    both["by_overlap"] = both["pvalue_adj_overlap"] <= ALPHA
    # Two tests are two chances. By Hochberg's rule, a difference needs both, or one at half of the level.
    is_strong = (both["by_entropy"] & (both["pvalue_adj"] <= ALPHA / 2)) | (both["pvalue_adj_overlap"] <= ALPHA / 2)
    both["differs"] = is_strong | (both["by_entropy"] & both["by_overlap"])
    both["is_hinted"] = both["by_entropy"] | both["by_overlap"]
    both["is_blind"] = (both["note"] != "") & (both["note_overlap"] != "")
    both["is_tested"] = both["status"] == "ok"
    both = both.sort_values(["differs", "is_hinted", "is_tested", "overlap"], ascending=[False, False, False, True])

    part.headline = _headline(both, request)
    part.findings = [_finding(row) for row in both.head(_MOST_FINDINGS).itertuples()]
    if len(both) > _MOST_FINDINGS:
        part.findings.append(f"The table has the other {counted(len(both) - _MOST_FINDINGS, 'comparison')}.")
    part.cautions = _cautions(both, request)
    if not request.replicate and n_samples > len(both["group1"].cat.categories):
        part.cautions.append("Samples of the same group were pooled. If they are replicates, name them in --replicate.")
    part.shown["Comparisons"] = _table(both, request)
    part.glossary = dict(_GLOSSARY)
    if is_strict.any():
        part.glossary["p"] += f" Above {_MANY_CELLS:,} cells, cross entropy counts only under {_STRICT_ALPHA}."
    if request.replicate:
        part.glossary["L∞ within"] = "The usual L∞ between two replicates of the same group, as a yardstick."


def _pair(row: Any, joint: str) -> str:
    return f"{quoted(row.group1)} {joint} {quoted(row.group2)}" + (
        f" in {quoted(row.state)}" if hasattr(row, "state") else ""
    )


def _headline(both: pd.DataFrame, request: Request) -> str:
    different = both[both["differs"]]
    if not both["is_tested"].any():
        return f"The groups cannot be tested: {listed(both['status'].unique())}."
    if different.empty and both["is_hinted"].any():
        return "One test finds a difference, which the other does not confirm."
    if different.empty:
        is_blind = both["is_blind"][both["is_tested"]].all()
        return "This design cannot show a difference." if is_blind else "No difference between the groups was shown."
    if len(different) > 2:
        what = "The groups" if request.replicate else "The measured cells"
        return f"{what} differ in {len(different):,} of {len(both):,} comparisons."
    opening, joint = ("", "differs from") if request.replicate else ("The cells measured in ", "differ from those in")
    return opening + ", and ".join(_pair(row, joint) for row in different.itertuples()) + "."


def _finding(row: Any) -> str:
    if pd.isna(row.overlap):
        return f"{_pair(row, 'and')}: too few cells to compare, with {row.n_cells1:,} and {row.n_cells2:,}."
    if not row.is_tested:
        verdict = f"no p-value ({row.status})"
    elif row.is_hinted:
        tests = [name for name, found in (("overlap", row.by_overlap), ("cross entropy", row.by_entropy)) if found]
        verdict = "they differ by both tests" if len(tests) == 2 else f"they differ by {tests[0]} alone"
        if not row.differs:
            at_floor = row.pvalue_overlap == row.pvalue_min_overlap if row.by_overlap else row.pvalue == row.pvalue_min
            floor = ", with the smallest p-value that this design allows" if at_floor else ""
            verdict = f"{tests[0]} finds a difference{floor}, but the other test does not confirm it"
    elif row.is_blind:
        verdict = "the design cannot show a difference"
    elif row.note_overlap:
        verdict = "cross entropy showed no difference, and the overlap test could not have"
    else:
        verdict = "neither test showed a difference"
    if row.is_strict and _STRICT_ALPHA <= row.pvalue_adj <= ALPHA:
        verdict += f" (with so many cells, cross entropy needs p < {_STRICT_ALPHA})"
    overlap, gap = f"Their overlap is {row.overlap:.2f} out of 1", f"L∞ is {row.gap:.3f}"
    if row.is_tested:
        overlap, gap = f"{overlap} ({_p(row.pvalue_adj_overlap)})", f"{gap} ({_p(row.pvalue_adj)})"
    yardstick = "" if pd.isna(row.linf_within) else f", against {row.linf_within:.3f} between replicates"
    return f"{_pair(row, 'and')}: {verdict}. {overlap}, and {gap}{yardstick}."


def _p(value: float) -> str:
    return p_equals(value).replace(" ", "\N{NO-BREAK SPACE}")


def _cautions(both: pd.DataFrame, request: Request) -> list[str]:
    cautions = [] if request.replicate else [_CELLS_ALONE]
    for test, suffix in (("overlap", "_overlap"), ("cross entropy", ""))[: 1 if request.replicate else 2]:
        floors = both[f"pvalue_adj_min{suffix}"][both[f"note{suffix}"] != ""]
        if len(floors):
            which = "" if request.replicate else f" by the {test} test"
            more = "more --permutations" if "permutations" in "".join(both[f"note{suffix}"]) else "more replicates"
            fewer = ", or fewer comparisons" if (both[f"pvalue_min{suffix}"][floors.index] <= ALPHA).any() else ""
            cautions.append(
                f"In {len(floors):,} of {counted(len(both), 'comparison')}, the design cannot show a "
                f"difference{which}, however large: the smallest possible adjusted p-value is {floors.min():.2g}. "
                f"That is not evidence that there is none. It would take {more}{fewer}."
            )
    if n_paired := both["n_paired"].max():
        cautions.append(
            f"Up to {counted(n_paired, 'replicate')} with the same {request.replicate!r} in two groups were treated as "
            "pairs. If those are different animals or donors, give them different names and run this again."
        )
    return cautions


def _table(both: pd.DataFrame, request: Request) -> pd.DataFrame:
    def sides(name: str, style: str = ",") -> list[str]:
        return [f"{first:{style}} and {second:{style}}" for first, second in both[[f"{name}1", f"{name}2"]].to_numpy()]

    columns = {"Groups": [f"{row.group1} and {row.group2}" for row in both.itertuples()]}
    if request.state:
        columns["State"] = list(both["state"])
    if "frequency1" in both:
        columns["Frequency"] = sides("frequency", ".1%")
    columns |= {"Replicates": sides("n_replicates")} if request.replicate else {"Cells": sides("n_cells")}
    columns |= {
        "Overlap": decimals(both["overlap"]),
        "p, overlap": list(map(pvalue, both["pvalue_adj_overlap"])),
        "L∞": decimals(both["gap"], 3),
        **({"L∞ within": decimals(both["linf_within"], 3)} if request.replicate else {}),
        "p, cross entropy": list(map(pvalue, both["pvalue_adj"])),
    }
    remarks = list(
        both["status"].astype(str).mask(both["is_tested"], "").mask(both["is_blind"], "cannot show a difference")
    )
    return pd.DataFrame(columns | ({"Remark": remarks} if any(remarks) else {}))
