"""Estimators in scikit-learn's style."""

from .autoencoder import TreeAutoencoder
from .classifier import NodePredictions, TreeClassifier
from .estimator import load
from .listops import ListOpsClassifier
from .pairs import PairClassifier, PairRegressor
from .paraphrase import ParaphraseDetector
from .phrases import Neighbour, PhraseIndex
from .regressor import NodeValues, TreeRegressor
from .relations import RelationClassifier
from .similarity import NodeSimilarity
from .vocabulary import Vocabulary

__all__ = [
    "ListOpsClassifier",
    "Neighbour",
    "NodePredictions",
    "NodeSimilarity",
    "NodeValues",
    "PairClassifier",
    "PairRegressor",
    "ParaphraseDetector",
    "PhraseIndex",
    "RelationClassifier",
    "TreeAutoencoder",
    "TreeClassifier",
    "TreeRegressor",
    "Vocabulary",
    "load",
]
