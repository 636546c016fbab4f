"""Moves the user's arrays to and from the harness's buffers."""

import array
import copy
import ctypes
import dataclasses
from collections.abc import Awaitable, Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from types import SimpleNamespace
from typing import Any

from ._arrays import NUMPY, Layout, View, find_view
from ._native import library

# The ws_type of each dtype, and its size. A complex number is two elements. Other dtypes are bytes.
_F32, _F64, _I32, _I64, _U8 = (0, 4), (1, 8), (2, 4), (3, 8), (4, 1)
_ELEMENT_TYPES = {
    "float32": _F32,
    "complex64": _F32,
    "float64": _F64,
    "complex128": _F64,
    "int32": _I32,
    "int64": _I64,
    "float16": (5, 2),
    "complex32": (5, 2),
    "bfloat16": (6, 2),
    "float8_e4m3fn": (7, 1),
    "float8_e5m2": (8, 1),
    "int8": (9, 1),
    "uint8": _U8,
    "int16": (10, 2),
    "uint16": (11, 2),
}


def is_floating(dtype_name: str) -> bool:
    return dtype_name in _ELEMENT_TYPES and "int" not in dtype_name


def is_compared_bytewise(dtype_name: str) -> bool:
    return dtype_name not in _ELEMENT_TYPES


def get_element_type(dtype_name: str) -> tuple[int, int]:
    return _ELEMENT_TYPES.get(dtype_name, _U8)


def copy_bytes(destination: int, source: int, size: int, on_device: bool) -> None:
    if size:
        (library.ws_python_enqueue_copy if on_device else ctypes.memmove)(destination, source, size)


def _fill_bytes(destination: int, byte: int, size: int, on_device: bool) -> None:
    (library.ws_python_enqueue_fill if on_device else ctypes.memset)(destination, byte, size)


def _get_fields(value: Any) -> dict[str, Any]:
    """Returns the fields of a dataclass instance or a SimpleNamespace, and otherwise none."""
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return vars(value) if isinstance(value, SimpleNamespace) else {}


def _map_arrays(value: Any, function: Callable[[Any, View], object]) -> Any:
    """Copies nested tuples, lists, dictionaries and dataclasses, and replaces their arrays."""
    if isinstance(value, int | float | str):
        return value
    if isinstance(value, dict):
        dictionary = copy.copy(value)
        for key, item in value.items():
            if (new_item := _map_arrays(item, function)) is not item:
                dictionary[key] = new_item
        return dictionary
    if (fields := _get_fields(value)) and find_input_views(fields):
        record = copy.copy(value)
        for name, item in fields.items():
            object.__setattr__(record, name, _map_arrays(item, function))  # it may be frozen
        return record
    if type(value) in (tuple, list):
        return type(value)(_map_arrays(item, function) for item in value)
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(_map_arrays(item, function) for item in value)
    view = find_view(value)
    return function(value, view) if view else value


def find_input_views(inputs: object) -> list[View]:
    views: list[View] = []
    _map_arrays(inputs, lambda _, view: views.append(view))
    return views


@dataclass
class Region:
    """The memory of input arrays that overlap, which is one buffer."""

    start: int
    stop: int
    layouts: list[Layout]

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def dtype_name(self) -> str:
        names = {layout.dtype_name for layout in self.layouts}
        is_aligned = self.size % self.layouts[0].item_size == 0
        return names.pop() if len(names) == 1 and is_aligned else "uint8"

    @property
    def used_bytes(self) -> int:
        return min(self.size, sum(layout.byte_count for layout in self.layouts))


class Inputs:
    """The arguments of a call. Copies keep the arrays' strides and their overlap."""

    def __init__(self, values: Sequence[object], on_device: bool) -> None:
        self._values = tuple(values)
        self._on_device = on_device
        views = [view for view in find_input_views(self._values) if self._is_buffer(view)]
        self._owners = [view.owner for view in views]
        self.regions: list[Region] = []
        region_by_view: dict[int, Region] = {}
        for index, view in sorted(enumerate(views), key=lambda pair: pair[1].span.start):
            if not self.regions or view.span.start >= self.regions[-1].stop:
                self.regions.append(Region(view.span.start, view.span.stop, []))
            region = region_by_view[index] = self.regions[-1]
            region.stop = max(region.stop, view.span.stop)
            region.layouts.append(view.layout)
        # The order of the addresses differs between calls, and that of the arguments does not.
        in_order = [region_by_view[index] for index in range(len(views))]
        self.regions = list({id(region): region for region in in_order}.values())
        region_indices = {id(region): index for index, region in enumerate(self.regions)}
        # The layout, region and offset of each array.
        self.placements = [
            (view.layout, region_indices[id(region)], view.address - region.start)
            for view, region in zip(views, in_order, strict=True)
        ]

    def _is_buffer(self, view: View) -> bool:
        return (view.layout.device is not None) == self._on_device and len(view.span) > 0

    def copy_to(self, addresses: Sequence[int], filled_regions: Container[int]) -> None:
        """The regions whose indices are in `filled_regions` get a constant instead."""
        for index, (region, address) in enumerate(zip(self.regions, addresses, strict=True)):
            if index in filled_regions:
                # A small positive number or index 0 is safe even if a kernel reads it.
                byte = 0x3C if is_floating(region.dtype_name) else 0
                _fill_bytes(address, byte, region.size, self._on_device)
            else:
                copy_bytes(address, region.start, region.size, self._on_device)

    @property
    def has_mutable_state(self) -> bool:
        """Whether a call can leave a gradient in the arguments, or reorder a list of numbers."""
        return any(layout.requires_grad for layout, _, _ in self.placements) or any(
            isinstance(value, list) and value and isinstance(value[0], Real | str)
            for value in self._values
        )

    def wrap(self, addresses: Sequence[int]) -> tuple[object, ...]:
        """Returns the arguments, with region i at addresses[i]."""
        arrays = (layout.wrap(addresses[i] + offset) for layout, i, offset in self.placements)
        return tuple(
            _map_arrays(
                self._values, lambda old, view: next(arrays) if self._is_buffer(view) else old
            )
        )


def allocate_like(layout: Layout, size: int) -> View:
    """Allocates `size` bytes with the library and on the device of `layout`."""
    view = layout.library.find_view(layout.library.allocate(size, layout.device))
    assert view
    return view


def _pack_numbers(numbers: Sequence[Any], shape: tuple[int, ...]) -> View:
    is_integer = all(isinstance(number, Integral) for number in numbers)
    if is_integer:
        numbers = [int(n) if -(2**63) <= n < 2**63 else hash(n) for n in numbers]
    packed: array.array[Any] = array.array("q" if is_integer else "d", numbers)
    # Being contiguous, it is never wrapped, so NumPy need not be installed.
    layout = Layout(NUMPY, "int64" if is_integer else "float64", 8, shape, (8,) * len(shape), None)
    return View(layout, packed.buffer_info()[0], packed)


def find_output_views(value: Any) -> Iterator[View]:
    """Yields the arrays and numbers in a returned value. Anything else is ignored."""
    if NUMPY.module and isinstance(value, NUMPY.module.generic):
        value = NUMPY.module.asarray(value)
    if view := find_view(value):
        yield view
    elif isinstance(value, int | float):
        yield _pack_numbers([value], ())
    elif isinstance(value, complex):
        yield _pack_numbers([value.real, value.imag], (2,))
    elif isinstance(value, list) and value and all(isinstance(item, Real) for item in value):
        yield _pack_numbers(value, (len(value),))
    elif isinstance(value, tuple | list):
        for item in value:
            yield from find_output_views(item)
    elif isinstance(value, Iterator | Awaitable):
        raise TypeError(
            f"it returned a {type(value).__name__}, whose work would follow the timed call; "
            "return arrays or numbers"
        )
    else:
        fields = value if isinstance(value, Mapping) else _get_fields(value)
        for key in sorted(fields, key=str):  # so that equal keys are compared
            yield from find_output_views(fields[key])


def has_wide_integers(view: View) -> bool:
    """Whether `view` has an element that a double, which the harness compares, would round."""
    if view.layout.dtype_name != "int64" or not view.span:
        return False
    if isinstance(view.owner, array.array):
        return any(abs(number) > 2**53 for number in view.owner)
    values = view.layout.wrap(view.address)
    return max(int(values.max()), -int(values.min())) > 2**53


def copy_output(view: View, destination: int, on_device: bool) -> None:
    """Copies the elements in row-major order."""
    layout = view.layout
    if layout.is_contiguous:
        copy_bytes(destination, view.address, layout.byte_count, on_device)
        return
    bytewise = layout.make_bytewise()
    if on_device == (layout.device is not None):
        bytewise.make_contiguous().wrap(destination)[...] = bytewise.wrap(view.address)
    else:
        staging = allocate_like(layout, layout.byte_count)
        copy_output(view, staging.address, False)
        copy_bytes(destination, staging.address, layout.byte_count, on_device)


def poison_output(view: View) -> None:
    """Overwrites an output, so that no later call finds the right answer in that memory."""
    layout = view.layout
    byte = 0xFF if is_floating(layout.dtype_name) else 0x5A  # 0xff bytes form a NaN
    if not view.is_writable or not view.span:
        return
    if not layout.is_contiguous:
        # PyTorch refuses to write to a broadcast dimension.
        pairs = zip(layout.shape, layout.strides, strict=True)
        shape = tuple(length if stride else 1 for length, stride in pairs)
        layout._replace(shape=shape).make_bytewise().wrap(view.address)[...] = byte
    else:
        _fill_bytes(view.address, byte, layout.byte_count, layout.device is not None)


def overlaps_any(view: View, spans: Iterable[range]) -> bool:
    span = view.span
    return any(span.start < other.stop and other.start < span.stop for other in spans)
