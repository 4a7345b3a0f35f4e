"""The compositional vector grammar: a PCFG proposes parses, and an SU-RNN chooses among them."""

from .parser import GrammarParser
from .pcfg import PCFG, Parses

__all__ = ["PCFG", "GrammarParser", "Parses"]
