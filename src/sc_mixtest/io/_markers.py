"""Tell markers from channels that could set samples apart for reasons other than biology."""

import re
from functools import lru_cache

from sc_mixtest.io._events import Channel

# Matched against a whole name, in lower case, with spaces for punctuation.
_NOT_MARKERS = {
    "time": r"(hdr t|time( ?stamp)?)( .*|\d+)?|t[lm]sw",
    "event counter": (
        r"(event|cell|row|object|sort|original)s? ?(number|num|no|nr|id|index|count|info)?"
        r"|index|id|unnamed \d+|x|1"
    ),
    "scatter": r"(.* |[a-z]{1,2})?(fsc|ssc)\d*([ahw]| .*)?|(fs|ss)\d*( .*)?|(forward|side) scatter.*|lightloss.*",
    "map coordinate": (r"(.* )?((fit?|bh|opt|t|vi) ?sne|umap|trimap|pacmap|phate|embedsom)([xy]|\d+)?( .*)?|pca ?\d+"),
    "sample or cluster label": (
        r"(orig|omiq)? ?(sample|file|batch|group|condition|donor|patient|subject|mouse|replicate|well|gate|population"
        r"|label) ?(id|name|number|num|no|index)?"
        r"|(.* )?((meta)?cluster(s|id)?|flowsom|phenograph|leiden|louvain)\d*( .*)?"
    ),
    "acquisition parameter": (
        r"(event|cell) ?length|center|offset|width|residual|amplitude|bead ?dist|(bc )?separation dist|mahalanobis dist"
    ),
    "sample barcode": r"(.* )?(bc ?\d{1,2}|barcode.*)",
}


def why_not_marker(name: str) -> str:
    """Return why a channel of this name is left out by default, or "" if it is kept.

    Examples
    --------
    >>> why_not_marker("Violet SSC-A"), why_not_marker("CD4")
    ('scatter', '')
    """
    return reason_to_leave_out(Channel(name))


@lru_cache(maxsize=4096)
def reason_to_leave_out(channel: Channel) -> str:
    """Return the reason to leave a channel out unless it is asked for, or nothing."""
    if not channel.name:
        return "unnamed column"
    names = [re.sub(r"[\W_]+", " ", name.lower()).strip() for name in (channel.marker, channel.detector)]
    for reason, pattern in _NOT_MARKERS.items():
        if any(re.fullmatch(pattern, name) for name in names):
            return reason
    return "" if channel.numeric else "holds no numbers"
