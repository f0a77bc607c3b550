"""Slow, plain float64 calculations of every statistic, sharing no code with the package."""

import numpy as np
from scipy.spatial.distance import cdist


def distances(x, metric="euclidean"):
    x = np.asarray(x, np.float64)
    between = cdist(x, x, {"manhattan": "cityblock"}.get(metric, metric))
    np.fill_diagonal(between, np.inf)
    return between


def neighbors(x, k, metric="euclidean"):
    return np.argsort(distances(x, metric), axis=1)[:, :k]


def counts(near, labels):
    return np.stack([(labels[near] == label).sum(axis=1) for label in np.unique(labels)], axis=1)


def cell_scores(c, q):
    k = c.sum(axis=1, keepdims=True)
    p = c / k
    log_p = np.log(np.where(p > 0, p, 1))
    entropy = -(p * log_p).sum(axis=1)
    return {
        "entropy": entropy,
        "entropy_norm": entropy / np.log(len(q)),
        "inverse_simpson": 1 / (p**2).sum(axis=1),
        "discrepancy": np.abs(p - q).sum(axis=1) / 2,
        "kl": (p * (log_p - np.log(q))).sum(axis=1),
        "chi2": ((c - k * q) ** 2 / (k * q)).sum(axis=1),
    }


def state_mixing(x, batch, n_neighbors):
    n = len(x)
    sizes = np.unique(batch, return_counts=True)[1]
    q, k = sizes / n, min(n_neighbors, n // 2)
    near = neighbors(x, k)
    h = min(k, sorted(sizes)[-2] - 1)
    c = counts(near[:, :h], batch)
    chance = (sizes - 1) / (n - 1)
    m = np.minimum(h, sizes - 1)
    apart = m * (m - 1) / (h * (h - 1))
    excess = (c * (c - 1) / (h * (h - 1))).mean(axis=0) / q - chance
    most = 1 + (apart - chance).sum()
    islands = np.clip(1 + excess.sum(), 1, most)
    large = sizes > h
    return {
        "cells": cell_scores(counts(near, batch), q),
        "islands": islands,
        "mixing": (1 / islands - 1 / most) / (1 - 1 / most),
        "excess": excess,
        "separation": np.where(large, np.clip(excess / np.where(large, apart - chance, 1), 0, 1), np.nan),
        "neighbor_share": np.where(large, (c / (h * q)).mean(axis=0), np.nan),
    }
