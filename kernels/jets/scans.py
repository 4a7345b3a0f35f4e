"""The two vector loops of clustering. They read whole vectors, so the slots after the last must be far from all."""

import math

from llvmlite import ir

from ..cpu.vectors import Pointer, Value, Variable, emitted, loop

FAR = 1e100  # a rapidity
NEVER = 1e300  # a key


def _lower(a: Value, b: Value) -> Value:
    return (a < b).choose(a, b)


class _Least:
    """The least value of a loop's vectors, and its slot."""

    def __init__(self, like: Pointer) -> None:
        self.slots = Variable(Value(ir.Constant(like.vector, list(map(float, range(like.count))))))
        self.least, self.owner = Variable(like.zero + NEVER), Variable(like.zero)

    def offer(self, values: Value) -> None:
        self.owner.value = (values < self.least.value).choose(self.slots.value, self.owner.value)
        self.least.value = _lower(values, self.least.value)
        self.slots.value += values.count

    def write(self, found: Pointer) -> None:
        """A vector of the value, and then one of the slot."""
        found[0] = overall = self.least.value.across(_lower)
        found[found.count] = self.least.value.compare("==", overall).choose(self.owner.value, NEVER).across(_lower)


@emitted
def find_least(key: Pointer, count: Value, least: Pointer) -> None:
    keys = _Least(key)
    for first in loop(0, count, key.count):
        keys.offer(key[first])
    keys.write(least)


@emitted
def meet(
    y: Pointer,
    phi: Pointer,
    weight: Pointer,
    key: Pointer,
    partner: Pointer,
    count: Value,
    new: Pointer,
    nearest: Pointer,
    least: Pointer,
) -> None:
    """Those that have none nearer take a new (y, phi, node) as partner. Finds its least ΔR², and their least key."""
    new_y, new_phi, node = (new.repeated(k) for k in range(3))
    distances, keys = _Least(key), _Least(key)
    for first in loop(0, count, key.count):
        along, turn = y[first] - new_y, (phi[first] - new_phi).call("fabs")
        turn = _lower(turn, 2 * math.pi - turn)
        squares = along.fma(along, turn * turn)
        offered, held = weight[first] * squares, key[first]
        # A plain choice would become a masked store, which is slow on AMD's processors.
        partner[first] += (offered < held).choose(node - partner[first], 0)
        key[first] = lowered = _lower(offered, held)
        distances.offer(squares)
        keys.offer(lowered)
    distances.write(nearest)
    keys.write(least)
