"""One problem of a benchmark, in a worker: its inputs, implementations and outputs."""

import random
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _memory, _native
from ._arrays import (
    Layout,
    StreamSelector,
    View,
    get_gpu_libraries,
    get_imported_libraries,
)
from ._memory import Inputs
from ._problem import (
    BufferUsage,
    Implementations,
    Problem,
    Skip,
    UsageError,
    describe_buffers,
    describe_traffic,
    validate_implementations,
)

_MAX_CACHED_BYTES = 1 << 30  # that a library keeps after a problem; the harness cannot use them


@dataclass
class Binding:
    """An implementation with arguments in one set of buffers."""

    name: str
    function: Callable[..., object]
    arguments: tuple[object, ...]
    input_spans: list[range]
    output_addresses: Sequence[int] = ()
    stream: int = 0
    result: object = None  # of the latest call, until it is collected
    owner: object = None  # of the inputs' memory, unless that is the harness's


def _count_allocated_bytes() -> int:
    return sum(library.get_allocated_bytes() for library in get_gpu_libraries())


def _format_arrays(layouts: Sequence[Layout]) -> str:
    return ", ".join(f"{layout.dtype_name}{list(layout.shape)}" for layout in layouts) or "nothing"


class Instance:
    def __init__(self, problem: Problem, has_gpu: bool) -> None:
        self._problem = problem
        self._has_gpu = has_gpu
        self._on_device = False
        self._reference_error: Exception | None = None
        self.streams = StreamSelector()
        self._warm_ups: set[tuple[str, bool]] = set()  # the names and `is_batched`
        self._usage = BufferUsage()
        self._backups: list[tuple[View, View]] = []  # of returned arrays that persist
        self._synchronized_names: set[str] = set()

    def _create(self, seed: int) -> tuple[Sequence[object], Implementations]:
        if not self._problem.is_borrowed:
            random.seed(seed)
            for library in get_imported_libraries():
                library.seed(seed % 2**32)
        match self._problem.create():
            case (tuple() | list() as inputs, Mapping() as implementations):
                return inputs, implementations
            case (single_input, Mapping() as implementations):
                return (single_input,), implementations
        raise UsageError('the benchmark must return (inputs, {"name": function, ...})')

    def _synchronize(self) -> None:
        if self._on_device:
            _native.library.ws_python_synchronize_device()

    def _select_device(self, views: Sequence[View], uses_gpu: bool = False) -> None:
        devices = {view.layout.device for view in views} - {None}
        self._on_device |= uses_gpu or bool(devices)
        if self._on_device and not self._has_gpu:
            raise Skip("it runs on a GPU, which --scope host or a CPU-only build of warpstat omits")
        expected_device = _native.get_current_device() if devices else None
        if expected_device is not None and devices != {expected_device}:
            raise UsageError(
                f"the arrays are on devices {devices}, and warpstat measures device "
                f"{expected_device}; create them on the current device, which --device selects"
            )

    def instantiate(self) -> dict[str, Any]:
        """Creates the problem, runs its reference, and returns it for ws_python_describe."""
        allocated_bytes = _count_allocated_bytes()
        values, self._implementations = self._create(seed=0)
        validate_implementations(self._implementations, self._problem.reference)
        self._names = list(self._implementations)
        self._reference = self._problem.reference or self._names[0]
        input_views = _memory.find_input_views(values)
        self._select_device(input_views)
        self._inputs = Inputs(values, self._on_device)

        try:
            result, outputs = self._probe_reference()
        except Exception as error:
            self._reference_error, result, outputs = error, None, []
        self._outputs = [view.layout for view in outputs]
        # Without arrays, a launch is told by its result or by the memory that it captured.
        is_launch = not (input_views or outputs) and (
            self._problem.prefers_device
            or type(result).__module__.startswith("triton.")
            or _count_allocated_bytes() > allocated_bytes
        )
        was_on_device = self._on_device
        self._select_device(outputs, is_launch)
        if self._on_device != was_on_device:
            self._inputs = Inputs(values, True)
            self._usage = BufferUsage(has_wide_integers=self._usage.has_wide_integers)
        self._renews_arguments = self._inputs.has_mutable_state
        self._warm_up(self._reference, outputs, is_batched=False)
        arguments = (self._problem, self._inputs.regions, self._outputs, self._usage)
        return describe_traffic(*arguments) | {
            "buffers": describe_buffers(*arguments),
            "flops": self._problem.flops,
            "implementations": [
                {"name": name, "tf32": name.endswith("-tf32")} for name in self._names
            ],
            "reference": self._reference,
            "on_host": not self._on_device,
        }

    def _create_binding(self, name: str, addresses: Sequence[int]) -> Binding:
        regions = zip(addresses, self._inputs.regions, strict=True)
        spans = [range(address, address + region.size) for address, region in regions]
        return Binding(name, self._implementations[name], self._inputs.wrap(addresses), spans)

    def _find_outputs(self, result: object, binding: Binding) -> list[View]:
        """Omits inputs that were updated in place, which are checked as inputs."""
        updated_inputs = {
            (binding.input_spans[region].start + offset, layout.shape, layout.strides)
            for layout, region, offset in self._inputs.placements
            if region in self._usage.updated_regions
        }
        return [
            view
            for view in _memory.find_output_views(result)
            if (view.address, view.layout.shape, view.layout.strides) not in updated_inputs
        ]

    def _bind_to_copies(self, name: str, filled_regions: set[int]) -> Binding:
        self._synchronize()
        copies = [_memory.allocate_like(r.layouts[0], r.size) for r in self._inputs.regions]
        addresses = [copy.address for copy in copies]
        self._inputs.copy_to(addresses, filled_regions)
        binding = self._create_binding(name, addresses)
        binding.owner = copies
        self._synchronize()
        return binding

    def _compute_digests(self, binding: Binding) -> list[int]:
        self._synchronize()
        compute_digest = _native.library.ws_python_compute_digest
        return [compute_digest(s.start, len(s), self._on_device) for s in binding.input_spans]

    def _retain_outputs(self, result: object, binding: Binding) -> list[View]:
        """An output may be a view of the binding's copies of the inputs."""
        outputs = self._find_outputs(result, binding)
        return [view._replace(owner=(view.owner, binding.owner)) for view in outputs]

    def _probe(self, name: str) -> list[View]:
        """Calls an implementation on a copy of the inputs, untimed. Returns its outputs."""
        binding = self._bind_to_copies(name, self._usage.write_only_regions)
        result = binding.function(*binding.arguments)
        self._synchronize()
        return self._retain_outputs(result, binding)

    def _is_write_only(self, index: int, expected_digests: list[int]) -> bool:
        """Whether the reference leaves the same arguments after region `index` is overwritten."""
        binding = self._bind_to_copies(self._reference, {index})
        if self._compute_digests(binding)[index] == expected_digests[index]:
            return False
        try:
            with warnings.catch_warnings(action="ignore"):
                binding.function(*binding.arguments)
        except Exception:  # it reads the region, and rejects these values
            return False
        return self._compute_digests(binding) == expected_digests

    def _probe_reference(self) -> tuple[object, list[View]]:
        """Like _probe, but also returns the result, and finds the arguments that are outputs."""
        binding = self._bind_to_copies(self._reference, set())
        old_digests = self._compute_digests(binding)
        result = binding.function(*binding.arguments)
        digests = self._compute_digests(binding)
        views = list(_memory.find_output_views(result))
        updated = {i for i, digest in enumerate(digests) if digest != old_digests[i]}
        # An `out` argument may hold the right answer already, from an earlier call.
        candidates = updated | {
            i
            for i, span in enumerate(binding.input_spans)
            if any(_memory.overlaps_any(view, [span]) for view in views)
        }
        if (candidates and self._problem.is_borrowed) or not (candidates or views):
            regions = enumerate(self._inputs.regions)
            candidates |= {i for i, region in regions if _memory.is_floating(region.dtype_name)}
        views += [
            View(layout, binding.input_spans[i].start + offset, binding)
            for layout, i, offset in self._inputs.placements
            if i in updated
        ]
        has_wide_integers = any(map(_memory.has_wide_integers, views))
        write_only = {i for i in candidates if self._is_write_only(i, digests)}
        self._usage = BufferUsage(updated | write_only, write_only, has_wide_integers)
        return result, self._retain_outputs(result, binding)

    def _dispose(self, outputs: Sequence[View], input_spans: Sequence[range]) -> None:
        for view in outputs:
            # A copy from pinned memory may still be pending.
            is_idle = (view.layout.device is not None) == self._on_device
            if is_idle and not _memory.overlaps_any(view, input_spans):
                _memory.poison_output(view)

    def _warm_up(self, name: str, outputs: Sequence[View], is_batched: bool) -> None:
        """Disposes of a first call's `outputs`, after finding those that every call returns."""
        # Otherwise a device timer would miss work on the host, and the host's clock a launch.
        has_only_host_outputs = outputs and all(view.layout.device is None for view in outputs)
        if has_only_host_outputs if self._on_device else not outputs:
            self._synchronized_names.add(name)
        persistent_outputs = []
        if (is_batched or self._problem.is_borrowed) and outputs:
            second_outputs = self._probe(name)
            spans = [view.span for view in outputs]
            persistent_outputs = [v for v in second_outputs if _memory.overlaps_any(v, spans)]
            outputs = [*outputs, *second_outputs]
        for view in persistent_outputs:
            span = view.span
            if self._problem.is_borrowed and view.is_writable:
                backup = _memory.allocate_like(view.layout, len(span))
                _memory.copy_bytes(
                    backup.address, span.start, len(span), view.layout.device is not None
                )
                self._backups.append((view, backup))
        self._dispose(outputs, ())
        self._synchronize()
        if is_batched and persistent_outputs:
            raise Skip(
                "every call returns the same memory, so the calls of a batch cannot be verified; "
                "allocate the output in the call, or pass it as an input"
            )
        self._warm_ups.add((name, is_batched))

    def set_up(self, index: int, is_batched: bool, stream: int) -> None:
        """Makes a first call, which may compile or autotune."""
        name = self._names[index]
        if self._reference_error and name == self._reference:
            raise self._reference_error
        if self._reference_error:
            raise Skip(f"it cannot be checked, since the reference {self._reference!r} did not run")
        if self._on_device:
            self.streams.select(stream)
        if (name, is_batched) not in self._warm_ups:
            self._warm_up(name, self._probe(name), is_batched)

    def generate(self, buffers: Sequence[int], stream: int, seed: int) -> None:
        if self._on_device:
            self.streams.select(stream)
        inputs = self._inputs
        if inputs.regions and not self._problem.is_borrowed:
            inputs = Inputs(self._create(seed)[0], self._on_device)
        if inputs.placements != self._inputs.placements:
            old, new = ([p[0] for p in each.placements] for each in (self._inputs, inputs))
            raise UsageError(
                "every call of the benchmark must return inputs of the same shapes, strides and "
                f"dtypes; it returned {_format_arrays(old)}, then {_format_arrays(new)}"
            )
        self._synchronize()
        inputs.copy_to(buffers[: len(inputs.regions)], self._usage.write_only_regions)
        self._synchronize()

    def bind(self, index: int, buffers: Sequence[int], stream: int) -> Binding:
        input_count = len(self._inputs.regions)
        binding = self._create_binding(self._names[index], buffers[:input_count])
        binding.output_addresses = buffers[input_count : input_count + len(self._outputs)]
        if self._on_device:
            binding.stream = stream
            self.streams.select(stream)
            # Freed just before the first call, whose outputs then need no cudaMalloc while the
            # stream is blocked.
            layouts = (layout for layout in self._outputs if layout.device is not None)
            binding.result = [_memory.allocate_like(each, each.byte_count) for each in layouts]
        if binding.name in self._synchronized_names and (libraries := get_gpu_libraries()):
            function = binding.function
            binding.function = lambda *args: (function(*args), libraries[0].synchronize())[0]
        return binding

    def collect(self, binding: Binding, stream: int) -> None:
        outputs = self._find_outputs(binding.result, binding)
        layouts = [view.layout for view in outputs]
        expected = [(layout.dtype_name, layout.shape) for layout in self._outputs]
        if [(layout.dtype_name, layout.shape) for layout in layouts] != expected:
            raise UsageError(
                f"it returned {_format_arrays(layouts)}, and the reference {self._reference!r} "
                f"returned {_format_arrays(self._outputs)}, apart from inputs updated in place"
            )
        if self._on_device:
            self.streams.select(stream)
        elif any(layout.device is not None for layout in layouts):
            raise UsageError("it returned a device array, and the reference runs on the host")
        for view, address in zip(outputs, binding.output_addresses, strict=True):
            _memory.copy_output(view, address, self._on_device)
        self._dispose(outputs, binding.input_spans)
        binding.result = None
        if self._renews_arguments:
            binding.arguments = self._inputs.wrap([span.start for span in binding.input_spans])

    def release(self) -> None:
        for view, backup in reversed(self._backups):
            span = view.span
            _memory.copy_bytes(
                span.start, backup.address, len(span), view.layout.device is not None
            )
        self._synchronize()
        self.streams.select(0)
        is_borrowed = self._problem.is_borrowed
        vars(self).clear()
        for library in get_gpu_libraries():
            if not is_borrowed and library.get_reserved_bytes() > _MAX_CACHED_BYTES:
                library.free_cached_memory()
        # Otherwise the kernels of torch.compile depend on the sizes that it has seen before.
        if not is_borrowed and "torch._dynamo" in sys.modules:
            sys.modules["torch"].compiler.reset()
