"""Textbook statistics of splits, and direct ways into the tree engine."""

import numpy as np

from simstudy.kernels.trees.criteria.logrank import LogRank, LogRankScan, rank_times
from simstudy.kernels.trees.growth import Grower, Limits
from simstudy.kernels.trees.nodes import LEAF, SUBSET, Covariates
from simstudy.kernels.trees.searches.every_cut import EveryCut
from simstudy.kernels.trees.searches.random_cuts import RandomCuts


def textbook_statistic(left, time, event):
    excess, variance = textbook_sums(left, time, event)
    return excess**2 / variance


def textbook_sums(left, time, event):
    _, rank = np.unique(time, return_inverse=True)
    at_risk, on_left = (np.cumsum(np.bincount(rank, each)[::-1])[::-1] for each in (None, left))
    deaths, share = np.bincount(rank, event), on_left / at_risk
    variance = deaths * share * (1 - share) * (at_risk - deaths) / np.maximum(at_risk - 1, 1)
    return event[left].sum() - deaths @ share, variance.sum()


def coded(codes, factors=False):
    codes = np.array(np.atleast_2d(codes), np.int32)
    return Covariates(codes, codes.max(axis=1) + np.int32(1), np.full(len(codes), factors))


def grow_on_everything(covariates, time, event, split, cuts=10, seeds=1):
    """Log-rank trees on all rows and covariates, with the outcomes in the trees' order."""
    order, _, outcomes = rank_times(np.array(time, float), np.array(event, bool))
    covariates = covariates.among(order)
    features, rows = covariates.codes.shape
    if cuts == "all":
        search, criterion = EveryCut.of(covariates, features, False), LogRankScan.of(outcomes)
    else:
        search, criterion = RandomCuts.of(covariates, features, cuts), LogRank.of(outcomes)
    samples = np.tile(np.arange(rows, dtype=np.int32), (seeds, 1))
    seeds = np.random.default_rng(0).integers(2**63, size=seeds, dtype=np.uint64)
    return Grower(search, criterion, covariates, Limits(split, 1)).grow(samples, seeds)


def goes_left(trees, number, codes):
    node = trees.nodes[number]
    column = codes[node["feature"]]
    if node["cut"] == SUBSET:
        return np.isin(column, trees.left_levels(number))
    return column < node["cut"]


def leaf_by_hand(trees, tree, codes):
    """Of one row, numbered through all the trees."""
    root = number = trees.first_node[tree]
    while trees.nodes[number]["feature"] != LEAF:
        left = goes_left(trees, number, codes)
        number = number + 1 if left else root + trees.nodes[number]["right"]
    return trees.first_leaf[tree] + trees.nodes[number]["leaf"]
