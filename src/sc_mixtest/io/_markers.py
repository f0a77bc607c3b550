"""Tell markers, by their names, from channels that could set samples apart for reasons other than biology."""

import re
from collections import defaultdict
from functools import lru_cache

from sc_mixtest.io._events import Channel
from sc_mixtest.io._text import tidy

QUALITY = ("viability", "DNA", "beads")
"""The reasons of the channels that say how good a tube is."""
UNNAMED = "no marker name"

_ELEMENT = "(?:Y|Rh|Pd|Ag|Cd|In|Sn|Te|I|Xe|Cs|Ba|La|Ce|Pr|Nd|Pm|Sm|Eu|Gd|Tb|Dy|Ho|Er|Tm|Yb|Lu|Os|Ir|Pt|Pb|Bi|BCKG|Ar)"
_MASS = r"(?:8\d|1\d\d|20\d)"
# Cd112 alone could be a mouse's CD112.
_METAL = re.compile(
    rf"(?<![^\W_])(?:{_MASS}{_ELEMENT}|(?!Cd\d+(?![\dD)])){_ELEMENT}{_MASS})\)?(?:D[id])?(?![^\W_])",
)
_BARE_METALS = {"DNA": "Ir", "viability": "Pt|Rh", "beads": "Ce", "sample barcode": "Pd"}

# Matched against a whole name, marker or detector, in lower case and with spaces for punctuation.
_NOT_MEASURED = {
    "time": r"(hdr (t|ce|se)|(computed |acquisition |event )?time( ?stamp)?|clock)( .*|\d+)?|t[lm]sw",
    "event counter": (
        r"((orig|original|omiq) ?)?(event|cell|row|object|sort|original)s? ?(number|num|no|nr|id|index|idx|count|info)?"
        r"|index|id|unnamed \d+|x|1"
    ),
    "imaging feature": (
        r"(eccentricity|(max|total) intensity|size(?= )|(radial|long axis|short axis) moment|center of mass|diffusivity"
        r"|correlation|delta com|aspect ratio|gradient rms|centroid|area|perimeter|circularity|solidity"
        r"|(major|minor) axis|raw (max|min) pixel)( .*)?|[xy] (position|centroid)|y"
    ),
    "scatter": (
        r"(.* |[a-z]{1,2})?(fsc|ssc|bsc)\d*([ahw]|area|height|width)?( .*)?|(fs|ss)\d*( .*)?"
        r"|(forward|side|back) ?scatter.*|light ?loss.*|all [ahw]"
    ),
    "map coordinate": r"(.* )?((fit?|bh|opt|t|vi) ?sne|umap|trimap|pacmap|phate|embedsom)([xy]|\d+)?( .*)?|pca ?\d+",
    "sample or cluster label": (
        r"(orig|omiq)? ?(sample|file|batch|group|condition|donor|patient|subject|mouse|replicate|well|gate|population"
        r"|label|tube|specimen|animal|treatment|genotype) ?(id|name|number|num|no|index|idx)?"
        r"|(.* )?((meta)?cluster(s|id)?|flowsom|phenograph|leiden|louvain)\d*( .*)?"
    ),
    "sort or plate field": r"(sort|sorted|drop|droplet|plate|tray|well|region)( .*)?|phase offset",
    "acquisition parameter": (
        r"(event|cell) ?length|center|offset|width|residual|amplitude|bead ?dist|(bc )?separation dist|mahalanobis dist"
        r"|hdr .*|(.* )?(pulse|event) width.*|doublets?|singlets?|(local )?density|saturated.*|waveform.*|ratio|tof"
    ),
}
# Matched against the marker alone, without its metal, since a detector called DAPI can measure anything.
_STAINS = {
    "sample barcode": r"(bc|mcb) ?\d{1,2}|(cd45|b2m|cd298) bc ?[1-7]|(.* )?barcod.*",
    "viability": (
        r"(.* )?(viability|viab|viable|fixable|live|dead|live ?dead\w*|(?<!2 )l ?d|zombie\w*|ghost|fv[sd]\d*"
        r"|cisplatin|cispt|7 ?aad|sytox|dapi|propidium|viakrome|viadye|draq7)( .*)?|pi( [ah])?"
    ),
    "DNA": r"(.* )?(dna ?\d?( [ah])?|(hoechst|draq5|intercalator|iridium).*)",
    "beads": r"(.* )?(eq ?\d?)?beads?\d*( .*)?|eq ?\d?",
    "autofluorescence": r"af( ?\d)?( [ah])?|(.* )?auto ?fluor.*",
    "empty": r"(.* )?(empty|blank|unused|background|bckg)\d*( .*)?|none|n a|na",
}
_KINDS = {
    "time": "time",
    "forward scatter": "scatter",
    "side scatter": "scatter",
    "electronic volume": "scatter",
    "index": "event counter",
    "classification": "sample or cluster label",
}
_PULSES = {"a": "area", "int": "area", "h": "height", "peak": "height", "w": "width", "tof": "width", "t": "timing"}
_LETTERED = r"(?!(?i:HLA|BCL|Granzyme|Gzm|Cyclin|Ly.?49|Siglec))"  # Markers whose own names end in a letter.
_PULSE = re.compile(
    rf"{_LETTERED}(.+?)(?:[-_. ]([AHWT]|(?i:area|height|width|int|peak|tof)))?(?: ((?i:lin|log)))?",
)
_DETECTOR = re.compile(rf"{_LETTERED}.*[-_. ][AH]|FL ?\d.*")
_NAMES_ITSELF = re.compile(r"CD\d|[BCGRY]FP|cherry|tomato|venus|dsred|cfse|ctv|cell ?trace", re.IGNORECASE)
_FEWEST_NAMED = 3


def why_not_marker(name: str) -> str:
    """Say why a channel of this name is left out by default.

    The reader also looks at a file's other channels and at the values, so it may leave out more.

    Parameters
    ----------
    name
        The name of a marker or a detector.

    Returns
    -------
    The reason, or ``""`` if the name could be a marker's.

    Examples
    --------
    >>> why_not_marker("Violet SSC-A"), why_not_marker("191Ir_DNA1"), why_not_marker("CD4")
    ('scatter', 'DNA', '')
    """
    channel = Channel(tidy(name))
    return _own_reason(channel) or reasons_to_leave_out((channel,))[0]


def without_metal(name: str) -> str:
    """Return "CD45" for "89Y_CD45"."""
    return _METAL.sub("", name).strip("_-() ")


def has_metal(channel: Channel) -> bool:
    """Say whether a channel is named after an isotope, as in mass cytometry."""
    return bool(_METAL.search(f"{channel.detector} {channel.marker}"))


def is_stain(channel: Channel) -> bool:
    """Say whether the name leaves no doubt that a channel was measured on the cell."""
    return bool(has_metal(channel) or _NAMES_ITSELF.search(channel.name) or _DETECTOR.fullmatch(channel.detector))


@lru_cache(maxsize=16)
def reasons_to_leave_out(channels: tuple[Channel, ...]) -> tuple[str, ...]:
    """Return, for each channel of a file, the reason to leave it out unless it is asked for, or nothing."""
    reasons = [_own_reason(channel) for channel in channels]
    for rule in (_second_readings, _unstained):
        candidates = {i: channel for i, channel in enumerate(channels) if reasons[i] in {"", *QUALITY}}
        for i, reason in rule(candidates).items():
            reasons[i] = reason
    if all(reasons):  # A DNA or viability stain on its own is what the experiment measures.
        return tuple("" if reason in {"DNA", "viability"} else reason for reason in reasons)
    return tuple(reasons)


def _spellings(name: str) -> set[str]:
    split = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return {re.sub(r"[\W_]+", " ", each.lower()).strip() for each in (name, split)}


def _own_reason(channel: Channel) -> str:
    if not channel.name:
        return "unnamed column"
    if channel.kind in _KINDS:
        return _KINDS[channel.kind]
    for patterns, names in (
        (_NOT_MEASURED, _spellings(channel.marker) | _spellings(channel.detector)),
        (_STAINS, _spellings(without_metal(channel.marker if channel.has_marker else channel.bare_detector))),
    ):
        for reason, pattern in patterns.items():
            if any(re.fullmatch(pattern, name) for name in names):
                return reason
    if channel.feature not in {"", "area", "height", "width"}:
        return "imaging feature"
    return "" if channel.numeric else "holds no numbers"


def _second_readings(channels: dict[int, Channel]) -> dict[int, str]:
    """Keep one reading of each detector: the compensated one, the usual measure of the pulse, the logarithmic one."""
    readings = defaultdict(list)
    reasons = {}
    for i, channel in channels.items():
        if parts := _PULSE.fullmatch(channel.bare_detector):
            pulse = (parts[2] or channel.feature).lower()
            if (pulse := _PULSES.get(pulse, pulse)) == "width":
                reasons[i] = "pulse width"
            else:
                readings[parts[1]].append((i, pulse, (parts[3] or "").lower()))
    pulses = [pulse for each in readings.values() for _, pulse, _ in each]
    # Analogue cytometers measure heights, and add an area to one detector to find doublets.
    usual = "height" if pulses.count("height") > max(pulses.count("area"), 1) else "area"
    for each in readings.values():
        ranks = [
            (channels[i].detector != channels[i].bare_detector, pulse == usual, pulse != "timing", scale != "lin")
            for i, pulse, scale in each
        ]
        best = max(ranks)
        _, best_pulse, _ = each[ranks.index(best)]
        for (i, pulse, _), rank in zip(each, ranks, strict=True):
            if rank < best and pulse and pulse != best_pulse:
                reasons[i] = f"pulse {pulse}"
            elif rank < best:
                reasons[i] = "uncompensated copy" if rank[0] < best[0] else "second copy of a detector"
    return reasons


def _unstained(channels: dict[int, Channel]) -> dict[int, str]:
    """Find the detectors that were given no marker, in a file whose other detectors were."""
    unmixed = any(channel.kind == "unmixed fluorescence" for channel in channels.values())
    reasons = {i: "not unmixed" for i, channel in channels.items() if unmixed and channel.kind == "raw fluorescence"}
    markers = {i: channel for i, channel in channels.items() if not _own_reason(channel)}
    metals = {i: channel.name for i, channel in markers.items() if not without_metal(channel.name)}
    if len(markers) - len(metals) >= _FEWEST_NAMED:
        for i, metal in metals.items():
            reasons[i] = next((use for use, elements in _BARE_METALS.items() if re.search(elements, metal)), "empty")
    if sum(channel.has_marker for channel in markers.values()) >= _FEWEST_NAMED:
        for i, channel in markers.items():
            if not channel.has_marker and _DETECTOR.fullmatch(channel.detector):
                reasons.setdefault(i, "" if _NAMES_ITSELF.search(channel.detector) else UNNAMED)
    return reasons
