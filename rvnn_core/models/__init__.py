"""Estimators in scikit-learn's style."""

from .classifier import NodePredictions, TreeClassifier
from .estimator import load
from .vocabulary import Vocabulary

__all__ = ["NodePredictions", "TreeClassifier", "Vocabulary", "load"]
