"""The search's innermost loops, as LLVM vector operations that numba cannot derive from scalar code.

LLVM lowers the vectors to whatever the processor has. A *tile* is ``LANES`` cells stored one dimension a row, so one
vector holds one coordinate of every cell. A *packet* is a tile of queries, under two rows that limit their squared
distances. A *mask* has one bit a lane. A *key* packs a float32 squared distance above a cell's position, so that keys
sort by distance. Arrays are C-contiguous, and bounds are the caller's to keep.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

LANES = 64
KEYS_PER_VECTOR = 8
POSITION = 0xFFFFFFFF  # Selects the position from a key.
NO_KEY = 0x7F800000 << 32  # Fills an empty slot: its distance is infinite.
CELL_LIMIT, BOX_LIMIT, COORDINATES = range(3)  # The rows of a packet.

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = _intrinsic

_F32, _I32, _I64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)


class _Emitter:
    """A thin layer over llvmlite's builder."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.ir = builder
        # Two queries against a whole tile need the 32 wide registers of AVX-512; others take it in halves.
        self.strip = LANES if "+avx512f" in context.codegen().magic_tuple()[2] else LANES // 2

    def address(self, array: Any, *index: Any) -> Any:
        offset = _I64(0)
        for axis, at in enumerate(index):
            offset = self.ir.mul(offset, self.length(array, axis))
            offset = self.ir.add(offset, _I64(at) if isinstance(at, int) else at)
        return self.ir.gep(array.data, [offset])

    def length(self, array: Any, axis: int) -> Any:
        return self.ir.extract_value(array.shape, axis)

    def coordinate(self, dim: Any) -> Any:
        return self.ir.add(dim, _I64(COORDINATES))

    def load(self, width: int, array: Any, *index: Any) -> Any:
        vector = ir.VectorType(array.data.type.pointee, width)
        return self.ir.load(self.ir.bitcast(self.address(array, *index), vector.as_pointer()), align=4)

    def store(self, value: Any, array: Any, *index: Any) -> None:
        self.ir.store(value, self.ir.bitcast(self.address(array, *index), value.type.as_pointer()), align=4)

    def shuffle(self, first: Any, second: Any, lanes: Sequence[int]) -> Any:
        return self.ir.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(lanes)), list(lanes)))

    def repeat(self, width: int, array: Any, *index: Any) -> Any:
        one = self.load(1, array, *index)
        return self.shuffle(one, one, [0] * width)

    def variable(self, initial: Any) -> Any:
        return cgutils.alloca_once_value(self.ir, initial)

    def add_square(self, total: Any, gap: Any) -> None:
        square = self.ir.fmul(gap, gap, flags=["contract"])
        self.ir.store(self.ir.fadd(self.ir.load(total), square, flags=["contract"]), total)

    def larger(self, first: Any, second: Any) -> Any:
        return self.ir.select(self.ir.fcmp_ordered(">", first, second), first, second)

    def mask_below(self, values: Any, limits: Any, first_lane: int) -> Any:
        bits = self.ir.bitcast(self.ir.fcmp_ordered("<", values, limits), ir.IntType(values.type.count))
        return self.ir.shl(self.ir.zext(bits, _I64), _I64(first_lane))

    @contextmanager
    def loop(self, stop: Any, step: int = 1) -> Iterator[Any]:
        with cgutils.for_range_slice(self.ir, _I64(0), stop, _I64(step)) as (index, _):
            yield index


def _zeros(width: int) -> Any:
    return ir.Constant(ir.VectorType(_F32, width), [0.0] * width)


def _lower(returns: Any, arguments: Sequence[Any], emit: Callable[..., Any]) -> Any:
    """Return an intrinsic's signature and code, with integer arguments widened to int64 and arrays unpacked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        unpacked = [
            context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, values, strict=True)
        ]
        result = emit(_Emitter(context, builder), *unpacked)
        if isinstance(result, list):
            return context.make_tuple(builder, returns, result)
        return context.get_dummy_value() if result is None else result

    return returns(*(types.int64 if isinstance(kind, types.Integer) else kind for kind in arguments)), generate


@intrinsic
def scan_tile(_: Any, tiles: Any, tile: Any, packets: Any, packet: Any, first: Any, second: Any, out: Any) -> Any:
    """Write two queries' squared distances to a tile's cells in ``out``, and return the masks under their limits.

    Coordinates are subtracted before squaring, so the error is relative: dot products would cancel.
    """

    def emit(v: _Emitter, tiles: Any, tile: Any, packets: Any, packet: Any, first: Any, second: Any, out: Any) -> Any:
        masks = [_I64(0), _I64(0)]
        for lane in range(0, LANES, v.strip):
            totals = [v.variable(_zeros(v.strip)) for _ in masks]
            with v.loop(v.length(tiles, 1)) as dim:
                cells = v.load(v.strip, tiles, tile, dim, lane)
                for total, query in zip(totals, (first, second), strict=True):
                    v.add_square(total, v.ir.fsub(v.repeat(v.strip, packets, packet, v.coordinate(dim), query), cells))
            for row, query in enumerate((first, second)):
                squared = v.ir.load(totals[row])
                v.store(squared, out, row, lane)
                limit = v.repeat(v.strip, packets, packet, CELL_LIMIT, query)
                masks[row] = v.ir.or_(masks[row], v.mask_below(squared, limit, lane))
        return masks

    return _lower(types.UniTuple(types.int64, 2), (tiles, tile, packets, packet, first, second, out), emit)


@intrinsic
def reaching_box(_: Any, boxes: Any, box: Any, packets: Any, packet: Any) -> Any:
    """Return the mask of queries whose squared distance to a box is under their limit."""

    def emit(v: _Emitter, boxes: Any, box: Any, packets: Any, packet: Any) -> Any:
        total = v.variable(_zeros(LANES))
        with v.loop(v.length(boxes, 2)) as dim:
            queries = v.load(LANES, packets, packet, v.coordinate(dim), 0)
            below = v.ir.fsub(v.repeat(LANES, boxes, box, 0, dim), queries)
            above = v.ir.fsub(queries, v.repeat(LANES, boxes, box, 1, dim))
            v.add_square(total, v.larger(v.larger(below, above), _zeros(LANES)))
        return v.mask_below(v.ir.load(total), v.load(LANES, packets, packet, BOX_LIMIT, 0), 0)

    return _lower(types.int64, (boxes, box, packets, packet), emit)


@intrinsic
def insert_key(_: Any, keys: Any, row: Any, key: Any) -> Any:
    """Insert into a sorted row and drop its largest key, without a branch. Rows hold whole vectors of keys."""

    def emit(v: _Emitter, keys: Any, row: Any, key: Any) -> None:
        width = KEYS_PER_VECTOR
        nothing = ir.Constant(ir.VectorType(_I64, width), [-1] * width)
        new = v.shuffle(v.ir.insert_element(nothing, key, _I32(0)), nothing, [0] * width)
        previous = v.variable(nothing)
        with v.loop(v.length(keys, 1), width) as slot:
            old = v.load(width, keys, row, slot)
            left = v.shuffle(v.ir.load(previous), old, range(width - 1, 2 * width - 1))
            kept = v.ir.select(v.ir.icmp_signed("<", old, new), old, new)
            v.store(v.ir.select(v.ir.icmp_signed(">", left, kept), left, kept), keys, row, slot)
            v.ir.store(old, previous)

    return _lower(types.void, (keys, row, key), emit)


@intrinsic
def make_key(_: Any, value: Any, position: Any) -> Any:
    """Pack a non-negative float32 above a position."""

    def emit(v: _Emitter, value: Any, position: Any) -> Any:
        return v.ir.or_(v.ir.shl(v.ir.zext(v.ir.bitcast(value, _I32), _I64), _I64(32)), position)

    return _lower(types.int64, (types.float32, position), emit)


@intrinsic
def key_value(_: Any, key: Any) -> Any:
    """Return the float32 in a key."""
    return _lower(types.float32, (key,), lambda v, key: v.ir.bitcast(v.ir.trunc(v.ir.lshr(key, _I64(32)), _I32), _F32))


@intrinsic
def lowest_lane(_: Any, mask: Any) -> Any:
    """Return the first lane that is set in a non-empty mask."""
    return _lower(types.int64, (mask,), lambda v, mask: v.ir.cttz(mask, ir.IntType(1)(1)))
