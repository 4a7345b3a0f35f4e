"""Losses. They are written in ops, so they run eagerly or compiled into a head."""

import numpy as np

from ..autodiff import Tensor, log_softmax
from ..autodiff.arrays import to_host
from ..autodiff.tape import active_tape
from ..autodiff.tensor import Operand, as_tensors


def cross_entropy(logits: Tensor, target: Operand) -> Tensor:
    """The loss of each row of `logits`, whose last axis runs over the classes.

    A target is a class number, where -1 means no loss, or a distribution of the same shape as the logits.
    In a head, where numbers cannot be checked, any other number that is no class also means no loss.
    """
    given = target  # checking the copy on a GPU would wait for it
    logits, target = as_tensors(logits, target)
    if target.shape == logits.shape[:-1]:
        classes = logits.shape[-1]
        if not active_tape().symbolic and not np.isin(to_host(given), np.arange(-1, classes)).all():
            raise ValueError(f"class numbers run from 0 to {classes - 1}, or are -1 for no loss")
        target = target[..., None] == np.arange(classes)
    elif target.shape != logits.shape:
        raise ValueError(f"logits of shape {logits.shape} need targets of that shape or of {logits.shape[:-1]}")
    return (-target * log_softmax(logits)).sum(-1)
