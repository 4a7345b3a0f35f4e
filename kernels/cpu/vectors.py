"""Inner loops on explicit SIMD vectors, which Numba's own vectoriser cannot be trusted to find.

The body of an `@emitted` function runs once, at compile time. Its arguments are `Value`s and `Pointer`s,
and arithmetic on them writes LLVM instructions. Python loops unroll; `loop()` writes a real one.
"""

import inspect
import os
import platform
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

X86 = platform.machine().lower() in ("x86_64", "amd64")


def _host_vector_bytes() -> int:
    features = binding.get_host_cpu_features() if X86 else {}
    return 64 if features.get("avx512f") else 32 if features.get("avx") else 16


VECTOR_BYTES = int(os.environ.get("RVNN_VECTOR_BYTES") or _host_vector_bytes())
if VECTOR_BYTES not in (16, 32, 64):
    raise ValueError("RVNN_VECTOR_BYTES must be 16, 32 or 64")
REGISTERS = 16 if X86 and VECTOR_BYTES < 64 else 32

I32, I64 = ir.IntType(32), ir.IntType(64)
_builder: ContextVar[ir.IRBuilder] = ContextVar("builder")
builder = _builder.get


def _operator(on_integers: str, on_floats: str, swapped: bool = False) -> Callable[["Value", Any], "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        operands = (self.like(other).ir, self.ir) if swapped else (self.ir, self.like(other).ir)
        return Value(getattr(builder(), on_integers if self.is_integer else on_floats)(*operands))

    return apply


class Value:
    """An integer, a float, or a vector of either."""

    def __init__(self, value: ir.Value) -> None:
        self.ir = value
        self.count = getattr(value.type, "count", 0)
        self.element = value.type.element if self.count else value.type
        self.is_integer = isinstance(self.element, ir.IntType)

    __add__ = __radd__ = _operator("add", "fadd")
    __mul__ = __rmul__ = _operator("mul", "fmul")
    __sub__, __rsub__ = _operator("sub", "fsub"), _operator("sub", "fsub", swapped=True)
    __truediv__, __rtruediv__ = _operator("", "fdiv"), _operator("", "fdiv", swapped=True)
    __floordiv__ = _operator("sdiv", "")
    __lshift__, __rshift__, __or__ = _operator("shl", ""), _operator("ashr", ""), _operator("or_", "")

    def __neg__(self) -> "Value":
        return Value(builder().fneg(self.ir))

    def like(self, other: Any) -> "Value":
        """A Python number as a constant of this type."""
        if isinstance(other, Value):
            return other
        scalar = ir.Constant(self.element, other if self.is_integer else float(other))
        return Value(ir.Constant(self.ir.type, [scalar] * self.count) if self.count else scalar)

    def as_integers(self) -> "Value":
        """The bits of a vector of floats."""
        integer = I32 if self.element == ir.FloatType() else I64
        return Value(builder().bitcast(self.ir, ir.VectorType(integer, self.count)))

    def as_floats(self, like: "Value") -> "Value":
        return Value(builder().bitcast(self.ir, like.ir.type))

    def compare(self, relation: str, other: Any) -> "Value":
        floats = builder().fcmp_unordered if relation == "!=" else builder().fcmp_ordered
        return Value((builder().icmp_signed if self.is_integer else floats)(relation, self.ir, self.like(other).ir))

    def __gt__(self, other: Any) -> "Value":
        return self.compare(">", other)

    def __lt__(self, other: Any) -> "Value":
        return self.compare("<", other)

    def choose(self, yes: "Value", no: Any) -> "Value":
        return Value(builder().select(self.ir, yes.ir, yes.like(no).ir))

    def call(self, name: str, *others: Any) -> "Value":
        """An LLVM intrinsic whose arguments and result have this vector's type."""
        operands = (self.like(other).ir for other in others)
        return Value(_call(f"llvm.{name}.{_suffix(self.ir.type)}", self.ir.type, self.ir, *operands))

    def fma(self, factor: Any, addend: Any) -> "Value":
        return self.call("fmuladd", factor, addend)

    def shuffle(self, other: "Value", picks: Sequence[int]) -> "Value":
        mask = ir.Constant(ir.VectorType(I32, len(picks)), list(picks))
        return Value(builder().shuffle_vector(self.ir, other.ir, mask))

    def opaque(self) -> "Value":
        """The same integer, of which the optimiser knows nothing."""
        return Value(builder().asm(ir.FunctionType(self.ir.type, [self.ir.type]), "", "=r,0", [self.ir], False))

    def splat(self, count: int) -> "Value":
        empty = ir.Constant(ir.VectorType(self.element, count), ir.Undefined)
        first = Value(builder().insert_element(empty, self.ir, I32(0)))
        return first.shuffle(first, [0] * count)

    def across(self, combine: Callable[["Value", "Value"], "Value"]) -> "Value":
        """Combine all elements; every element of the result holds the answer."""
        total, distance = self, self.count // 2
        while distance:
            total = combine(total, total.shuffle(total, [i ^ distance for i in range(self.count)]))
            distance //= 2
        return total


def transposed(rows: Sequence[Value]) -> list[Value]:
    """A square of vectors, by swapping ever larger blocks across its diagonal."""
    n, rows = len(rows), list(rows)
    for bit in (1 << k for k in range(n.bit_length() - 1)):
        for i in (i for i in range(n) if not i & bit):
            low, high = rows[i], rows[i | bit]
            rows[i] = low.shuffle(high, [n + j - bit if j & bit else j for j in range(n)])
            rows[i | bit] = low.shuffle(high, [n + j if j & bit else j + bit for j in range(n)])
    return rows


def _call(name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder().call(cgutils.get_or_insert_function(builder().module, signature, name), arguments)


def _suffix(kind: ir.VectorType) -> str:
    return f"v{kind.count}{kind.element.intrinsic_name}"


def _index(value: Value | int) -> ir.Value:
    return value.ir if isinstance(value, Value) else I64(value)


class Pointer:
    """Floats in memory. `pointer[i]` is the vector that starts at element i, aligned or not."""

    def __init__(self, value: ir.Value, element: ir.Type) -> None:
        self.ir, self.element = value, element
        self.itemsize = 4 if element == ir.FloatType() else 8
        self.count = VECTOR_BYTES // self.itemsize
        self.vector = ir.VectorType(element, self.count)
        self.zero = Value(ir.Constant(self.vector, None))

    def __add__(self, offset: Value | int) -> "Pointer":
        return Pointer(builder().gep(self.ir, [_index(offset)], inbounds=True), self.element)

    def _vector_at(self, offset: Value | int) -> ir.Value:
        return builder().bitcast((self + offset).ir, self.vector.as_pointer())

    def __getitem__(self, offset: Value | int) -> Value:
        return Value(builder().load(self._vector_at(offset), align=self.itemsize))

    def __setitem__(self, offset: Value | int, vector: Value) -> None:
        builder().store(vector.ir, self._vector_at(offset), align=self.itemsize)

    def repeated(self, offset: Value | int) -> Value:
        """One number in every element of a vector."""
        return Value(builder().load((self + offset).ir)).splat(self.count)

    def put(self, offset: Value | int, vector: Value) -> None:
        """Store a vector's first element alone."""
        builder().store(builder().extract_element(vector.ir, I32(0)), (self + offset).ir)

    def below(self, limit: Value) -> Value:
        """The mask of a vector's first `limit` elements."""
        integer = ir.IntType(8 * self.itemsize)
        positions = Value(ir.Constant(ir.VectorType(integer, self.count), list(range(self.count))))
        return positions < Value(builder().trunc(limit.ir, integer)).splat(self.count)

    def load(self, offset: Value | int, mask: Value | None) -> Value:
        """The elements under `mask`, and zeros; the others are not touched, so they may lie outside the array."""
        if mask is None:
            return self[offset]
        name = f"llvm.masked.load.{_suffix(self.vector)}.p0"
        return Value(_call(name, self.vector, self._vector_at(offset), I32(self.itemsize), mask.ir, self.zero.ir))

    def store(self, offset: Value | int, mask: Value | None, vector: Value) -> None:
        if mask is None:
            self[offset] = vector
            return
        name = f"llvm.masked.store.{_suffix(self.vector)}.p0"
        _call(name, ir.VoidType(), vector.ir, self._vector_at(offset), I32(self.itemsize), mask.ir)

    def stream(self, offset: Value | int, vector: Value) -> None:
        """An aligned store that goes past the caches."""
        store = builder().store(vector.ir, self._vector_at(offset), align=VECTOR_BYTES)
        store.set_metadata("nontemporal", builder().module.add_metadata([I32(1)]))

    def prefetch(self, offset: Value | int, write: bool = False) -> None:
        address = builder().bitcast((self + offset).ir, cgutils.voidptr_t)
        _call("llvm.prefetch.p0", ir.VoidType(), address, I32(int(write)), I32(3), I32(1))


class Variable:
    """A value that changes from one turn of a `loop` to the next. It ends up in a register."""

    def __init__(self, first: Value) -> None:
        self.slot = cgutils.alloca_once(builder(), first.ir.type)
        self.value = first

    @property
    def value(self) -> Value:
        return Value(builder().load(self.slot))

    @value.setter
    def value(self, new: Value) -> None:
        builder().store(new.ir, self.slot)


def loop(start: Value | int, stop: Value | int, step: int = 1) -> Iterator[Value]:
    """A loop at run time. LLVM is told not to unroll it: rows are short, and the bodies are sized by hand."""
    emit = builder()
    counter = Variable(Value(_index(start)))
    body, done = emit.append_basic_block("body"), emit.append_basic_block("done")
    emit.cbranch((counter.value < stop).ir, body, done)
    emit.position_at_end(body)
    yield counter.value
    counter.value += step
    branch = emit.cbranch((counter.value < stop).ir, body, done)
    # A loop's metadata must name itself first, which llvmlite's builder cannot say directly.
    hints = emit.module.add_metadata([f"loop {len(emit.module.metadata)}"])
    hints.operands = (hints, emit.module.add_metadata(["llvm.loop.unroll.disable"]))
    branch.set_metadata("llvm.loop", hints)
    emit.position_at_end(done)


def vectors(like: Pointer, width: Value, start: Value | int = 0) -> Iterator[tuple[Value, Value | None]]:
    """A loop over the place of each vector in start:width, with a mask for the last if it is not whole."""
    whole = width // like.count * like.count
    for i in loop(start, whole, like.count):
        yield i, None
    for i in loop(whole, width, like.count):
        yield i, like.below(width - whole)


def cases(selector: Value, keys: Sequence[int]) -> Iterator[int]:
    """A switch at run time: the loop's body is written once for each key."""
    emit = builder()
    done = emit.append_basic_block("done")
    switch = emit.switch(emit.zext(selector.ir, I64), done)
    for key in keys:
        block = emit.append_basic_block("case")
        switch.add_case(I64(key), block)
        emit.position_at_end(block)
        yield key
        emit.branch(done)
    emit.position_at_end(done)


def emitted(body: Callable[..., None]) -> Any:
    """Make `body` callable from Numba with integers and float pointers."""

    def generate(context: Any, emit: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        token = _builder.set(emit)
        try:
            body(
                *(
                    Pointer(value, context.get_data_type(kind.dtype))
                    if isinstance(kind, types.CPointer)
                    else Value(value)
                    for value, kind in zip(arguments, signature.args, strict=True)
                )
            )
        finally:
            _builder.reset(token)
        return context.get_dummy_value()

    return intrinsic_like(body, generate)


def intrinsic_like(model: Callable[..., None], generate: Callable[..., Any]) -> Any:
    """An intrinsic with the parameters of `model`, each an integer or a pointer."""

    def typed(typing_context: Any, *kinds: Any) -> Any:
        return types.void(*(kind if isinstance(kind, types.CPointer) else types.int64 for kind in kinds)), generate

    names = ["typing_context", *inspect.signature(model).parameters]
    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    typed.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    typed.__name__ = model.__name__
    return intrinsic(typed)
