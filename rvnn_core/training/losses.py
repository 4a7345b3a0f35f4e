"""Losses. They are written in ops, so they run eagerly or compiled into a head."""

import numpy as np

from ..autodiff import Tensor, log_softmax
from ..autodiff.tensor import Operand, as_tensors


def cross_entropy(logits: Tensor, target: Operand) -> Tensor:
    """The loss of each row of `logits`, whose last axis runs over the classes.

    A target is a class number, where -1 means no loss, or a distribution of the same shape as the logits.
    """
    logits, target = as_tensors(logits, target)
    if target.shape == logits.shape[:-1]:
        target = target[..., None] == np.arange(logits.shape[-1])
    elif target.shape != logits.shape:
        raise ValueError(f"logits of shape {logits.shape} need targets of that shape or of {logits.shape[:-1]}")
    return (-target * log_softmax(logits)).sum(-1)
