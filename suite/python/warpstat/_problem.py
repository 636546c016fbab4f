"""The definition of one problem of a benchmark, and its description for the C library."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from . import _memory
from ._arrays import Layout
from ._memory import Region

Implementations = Mapping[str, Callable[..., object]]

_INPUT, _OUTPUT, _INOUT = range(3)  # ws_role
_FP64_DTYPES = {"float64", "complex128"}
_FP64_L2_TOLERANCE = 1e-9  # FP32 arithmetic has over 20 times this error


class Skip(Exception):  # noqa: N818
    """Raised by a benchmark function or an implementation to skip it, with a reason."""


class UsageError(ValueError):
    """Fails a measurement with a message, and no traceback."""


@dataclass(frozen=True)
class Problem:
    create: Callable[[], object]  # returns the inputs and the implementations
    reference: str | None = None
    flops: float = 0
    bytes: float = 0
    rtol: float = 0
    atol: float = 0
    # The inputs and generators are the caller's: neither is changed, and nor is any other array.
    is_borrowed: bool = False
    prefers_device: bool = False  # if no array shows where it runs


def validate_implementations(implementations: Implementations, reference: str | None) -> None:
    for name, function in implementations.items():
        if not isinstance(name, str) or not callable(function):
            raise UsageError(f"implementations must map names to functions; {name!r} does not")
    if not implementations:
        raise UsageError("there are no implementations")
    if reference is not None and reference not in implementations:
        raise UsageError(f"reference={reference!r} is not one of {list(implementations)}")


@dataclass
class BufferUsage:
    """What a call of the reference does with the regions of its inputs."""

    updated_regions: set[int] = field(default_factory=set)
    write_only_regions: set[int] = field(default_factory=set)  # a subset of the updated ones
    has_wide_integers: bool = False


def describe_buffers(
    problem: Problem, regions: Sequence[Region], outputs: Sequence[Layout], usage: BufferUsage
) -> list[dict[str, Any]]:
    has_tolerance = problem.rtol or problem.atol
    float_dtypes = set(filter(_memory.is_floating, (region.dtype_name for region in regions)))

    def describe_buffer(name: str, role: int, dtype_name: str, size: int) -> dict[str, Any]:
        if dtype_name == "int64" and usage.has_wide_integers and not has_tolerance:
            dtype_name = "int32"
        element_type, element_size = _memory.get_element_type(dtype_name)
        buffer = {"name": name, "role": role, "type": element_type, "count": size // element_size}
        if role == _INPUT or _memory.is_compared_bytewise(dtype_name):
            return buffer
        if has_tolerance:
            return buffer | {"rtol": problem.rtol, "atol": problem.atol}
        is_fp64 = float_dtypes and {dtype_name, *float_dtypes} <= _FP64_DTYPES
        return buffer | ({"l2_tolerance": _FP64_L2_TOLERANCE} if is_fp64 else {})

    return [
        describe_buffer(
            f"input{i}",
            _INOUT if i in usage.updated_regions else _INPUT,
            region.dtype_name,
            region.size,
        )
        for i, region in enumerate(regions)
    ] + [
        describe_buffer(f"output{i}", _OUTPUT, layout.dtype_name, layout.byte_count)
        for i, layout in enumerate(outputs)
    ]


def describe_traffic(
    problem: Problem, regions: Sequence[Region], outputs: Sequence[Layout], usage: BufferUsage
) -> dict[str, int]:
    read_bytes = sum(region.used_bytes for region in regions)
    read_bytes -= sum(regions[i].used_bytes for i in usage.write_only_regions)
    written_bytes = sum(layout.byte_count for layout in outputs)
    written_bytes += sum(regions[i].used_bytes for i in usage.updated_regions)
    if problem.bytes:  # keeps the ratio of reads to writes
        written_bytes = math.ceil(problem.bytes * written_bytes / (read_bytes + written_bytes or 1))
        read_bytes = math.ceil(problem.bytes) - written_bytes
    return {"read_bytes": read_bytes, "written_bytes": written_bytes}
