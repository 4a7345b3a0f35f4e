"""Reverse-mode differentiation on a tape."""

from .tensor import Parameter, Tensor  # isort: skip  (first: the ops need it, and it imports them last)
from .elementwise import absolute, exp, log, maximum, minimum, relu, sigmoid, sqrt, stop_gradient, tanh, where
from .gradcheck import gradcheck
from .linalg import dot, linear, quadratic
from .module import Module
from .reductions import log_softmax, softmax
from .shaping import concat, split
from .sparse import RowGradient
from .tape import Op, Tape

__all__ = [
    "Module",
    "Op",
    "Parameter",
    "RowGradient",
    "Tape",
    "Tensor",
    "absolute",
    "concat",
    "dot",
    "exp",
    "gradcheck",
    "linear",
    "log",
    "log_softmax",
    "maximum",
    "minimum",
    "quadratic",
    "relu",
    "sigmoid",
    "softmax",
    "split",
    "sqrt",
    "stop_gradient",
    "tanh",
    "where",
]
