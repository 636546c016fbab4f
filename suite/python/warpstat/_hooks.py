"""The callbacks of the harness. An exception in one fails that measurement alone."""

import contextlib
import ctypes
import itertools
import json
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from . import _native, _warm_start
from ._instance import Binding, Instance
from ._native import encode_text, library
from ._problem import Problem, Skip, UsageError

ProblemFactory = Callable[[dict[str, Any]], Problem]

_factories: dict[bytes, ProblemFactory] = {}
_instances: list[Instance] = []  # at most one
_bindings: dict[int, Binding] = {}
_binding_keys = itertools.count(1)


def _report_exception(call: int, error: BaseException) -> None:
    if isinstance(error, Skip | UsageError):
        report = library.ws_skip if isinstance(error, Skip) else library.ws_fail
        report(call, b"%s", encode_text(str(error)))
        return
    frame = error.__traceback__
    while frame and frame.tb_frame.f_globals.get("__package__") == __package__:
        frame = frame.tb_next
    lines = traceback.format_exception(type(error), error, frame or error.__traceback__)
    library.ws_fail(call, b"%s", encode_text("".join(lines).rstrip()))


def _catch_exceptions(hook: Callable[..., int | None]) -> Callable[..., int]:
    def call_hook(call: int, *arguments: object) -> int:
        try:
            return hook(call, *arguments) or 0
        except BaseException as error:
            _report_exception(call, error)
            return 0

    return call_hook


@_catch_exceptions
def _instantiate(call: int, case_name: bytes, params: bytes, has_gpu: bool) -> None:
    _instances.append(Instance(_factories[case_name](json.loads(params)), has_gpu))
    library.ws_python_describe(call, encode_text(json.dumps(_instances[0].instantiate())))


def _release() -> None:
    if _instances:
        with contextlib.suppress(RuntimeError):  # a sticky CUDA error has already failed its row
            _instances.pop().release()


@_catch_exceptions
def _generate(_call: int, buffers: Any, stream: int, seed: int) -> None:
    _instances[0].generate(buffers, stream, seed)


@_catch_exceptions
def _set_up(_call: int, index: int, is_batched: bool, stream: int) -> None:
    _instances[0].set_up(index, is_batched, stream)
    _warm_start.report_imports()  # the next worker is forked before this one exits


@_catch_exceptions
def _bind(_call: int, index: int, buffers: Any, stream: int) -> int:
    key = next(_binding_keys)
    _bindings[key] = _instances[0].bind(index, buffers, stream)
    return key


# Scope `host` times this function, so it has no wrapper.
def _run(call: int, key: int) -> None:
    try:
        binding = _bindings[key]
        if binding.stream:
            _instances[0].streams.select(binding.stream)
        # Scope `sustained` repeats calls without collecting them, and this recycles their memory.
        binding.result = None
        binding.result = binding.function(*binding.arguments)
    except BaseException as error:
        _report_exception(call, error)


@_catch_exceptions
def _collect(_call: int, key: int, stream: int) -> None:
    _instances[0].collect(_bindings[key], stream)


def _unbind(_call: int, key: int) -> None:
    _bindings.pop(key, None)


_HOOK_TABLE = _native.HookTable(
    *(hook_type(globals()[f"_{name}"]) for name, hook_type in _native.HOOK_TYPES.items())
)
library.ws_python_set_hooks(ctypes.byref(_HOOK_TABLE))


@contextlib.contextmanager
def register_case(name: str, summary: str, sweep: str, factory: ProblemFactory) -> Iterator[None]:
    """`factory` gets the values of the parameters in `sweep`."""
    texts, error = [encode_text(text) for text in (name, summary, sweep)], _native.Error()
    if _instances:
        raise RuntimeError("warpstat cannot measure from within a benchmark")
    definition = library.ws_python_register_case(*texts, error)
    if not definition:
        raise ValueError(f"benchmark {name}: {error}")
    _factories[texts[0]] = factory
    try:
        yield
    finally:
        del _factories[texts[0]]
        library.ws_python_unregister_case(definition)
