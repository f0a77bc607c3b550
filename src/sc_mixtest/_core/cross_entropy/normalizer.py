"""Z, the sum of 1 / (1 + d²) over all ordered pairs of points in a map, in near-linear time.

Pairs of tree nodes that are far apart for their size are summed from their centres and covariances, to second order.
The other pairs are split, down to tiles, which are summed point by point.
"""

import math

import numpy as np

from sc_mixtest._core.jit import kernel
from sc_mixtest._core.search.simd import LANES
from sc_mixtest._core.search.tree import build_tree
from sc_mixtest._core.types import Floats, Ints

MAX_MAP_DIMS = 3
_OPENING = 0.35  # The largest ratio of two nodes' radii to their distance. Many small errors then stay near 1e-4.
_PAIR_ERROR = 1e-5  # The most that one pair of nodes may risk, as a share of the sum so far.


def student_sum(y: Floats) -> float:
    """Return Z for a map of up to three dimensions."""
    tree = build_tree(y)
    points = np.zeros((MAX_MAP_DIMS, len(y)))
    points[: y.shape[1]] = y[tree.cells].T
    n_nodes = len(tree.spans)
    moments = np.zeros((n_nodes, MAX_MAP_DIMS)), np.zeros((n_nodes, MAX_MAP_DIMS, MAX_MAP_DIMS)), np.zeros(n_nodes)
    _describe_nodes(points, tree.spans, *moments)
    return _sum_pairs(points, tree.spans, *moments, np.zeros((256, 2), np.int64), np.zeros(LANES))


@kernel
def _describe_nodes(points: Floats, spans: Ints, centres: Floats, covariances: Floats, radii: Floats) -> None:
    for node in range(len(spans)):
        start, stop = spans[node, 0] * LANES, min((spans[node, 0] + spans[node, 1]) * LANES, points.shape[1])
        for dim in range(MAX_MAP_DIMS):
            total = 0.0
            for at in range(start, stop):
                total += points[dim, at]
            centres[node, dim] = total / (stop - start)
        for at in range(start, stop):
            squared = 0.0
            for dim in range(MAX_MAP_DIMS):
                gap = points[dim, at] - centres[node, dim]
                squared += gap * gap
                for other in range(MAX_MAP_DIMS):
                    covariances[node, dim, other] += gap * (points[other, at] - centres[node, other])
            radii[node] = max(radii[node], squared)
        radii[node] = math.sqrt(radii[node])


@kernel
def _sum_pairs(
    points: Floats, spans: Ints, centres: Floats, covariances: Floats, radii: Floats, stack: Ints, lanes: Floats
) -> float:
    n_points = points.shape[1]
    total, depth = 0.0, 1
    while depth:
        depth -= 1
        a, b = stack[depth, 0], stack[depth, 1]
        start_a, start_b = spans[a, 0] * LANES, spans[b, 0] * LANES
        size_a, size_b = min(spans[a, 1] * LANES, n_points - start_a), min(spans[b, 1] * LANES, n_points - start_b)
        both_ways = 1.0 if a == b else 2.0
        softened = 1.0
        for dim in range(MAX_MAP_DIMS):
            softened += (centres[a, dim] - centres[b, dim]) ** 2

        opening = (radii[a] + radii[b]) / math.sqrt(softened)
        if opening < _OPENING and size_a * size_b / softened * opening**3 <= _PAIR_ERROR * total:
            trace = along = 0.0
            for dim in range(MAX_MAP_DIMS):
                trace += covariances[a, dim, dim] / size_a + covariances[b, dim, dim] / size_b
                for other in range(MAX_MAP_DIMS):
                    spread = covariances[a, dim, other] / size_a + covariances[b, dim, other] / size_b
                    along += spread * (centres[a, dim] - centres[b, dim]) * (centres[a, other] - centres[b, other])
            n_pairs = size_a * (size_b - (a == b))
            total += both_ways * n_pairs * (1 + (4 * along / softened - trace) / softened) / softened
        elif spans[a, 1] == 1 and spans[b, 1] == 1:
            for at in range(start_a, start_a + size_a):
                first, second, third = points[0, at], points[1, at], points[2, at]
                for lane in range(np.uint64(size_b)):
                    to = np.uint64(start_b) + np.uint64(lane)
                    squared = (
                        (first - points[0, to]) ** 2 + (second - points[1, to]) ** 2 + (third - points[2, to]) ** 2
                    )
                    lanes[lane] += 0.0 if np.int64(to) == at else both_ways / (1 + squared)
            for lane in range(LANES):
                total += lanes[lane]
                lanes[lane] = 0
        elif a == b:
            left, right = a + 1, a + 2 * (spans[a, 1] // 2)
            stack[depth, 0] = stack[depth + 1, 0] = stack[depth + 1, 1] = left
            stack[depth, 1] = stack[depth + 2, 0] = stack[depth + 2, 1] = right
            depth += 3
        else:
            if spans[a, 1] == 1 or (spans[b, 1] > 1 and radii[b] > radii[a]):
                a, b = b, a
            stack[depth, 0], stack[depth + 1, 0] = a + 1, a + 2 * (spans[a, 1] // 2)
            stack[depth, 1] = stack[depth + 1, 1] = b
            depth += 2
    return total
