"""Losses, optimisers, the training loop and the model file."""

from .checkpoint import read_checkpoint
from .losses import cross_entropy
from .optimizers import OPTIMIZERS, SGD, AdaGrad, Adam, Optimizer
from .scores.relations import relation_scores

__all__ = ["OPTIMIZERS", "SGD", "AdaGrad", "Adam", "Optimizer", "cross_entropy", "read_checkpoint", "relation_scores"]
