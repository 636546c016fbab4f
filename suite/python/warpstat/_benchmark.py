"""The `benchmark` decorator, and its parameters."""

import functools
import inspect
import math
import numbers
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from ._problem import Problem, UsageError

Function = TypeVar("Function", bound=Callable[..., object])
Quantity = float | Callable[..., float]


def format_label(value: object) -> str:
    """Returns the spelling of a parameter's value in names and in --set."""
    if isinstance(value, tuple):
        return "x".join(map(format_label, value))
    return str(getattr(value, "__name__", value)).removeprefix("torch.")


def _list_values(name: str, values: object) -> list[object]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    listed = list(values)
    labels = [format_label(value) for value in listed]
    if not listed or len(set(labels)) < len(labels):
        raise ValueError(f"parameter {name} needs distinct values, not {labels}")
    for label in labels:
        if not re.fullmatch(r"[^\s,=/]+", label):
            raise ValueError(f"parameter {name} cannot be {label!r}: a value has no space or , = /")
    return listed


def _find_value(name: str, declared_values: list[object], value: float | str) -> object:
    """Returns the declared value that the harness's `value` stands for, or one from --set."""
    for declared in declared_values:
        is_number = isinstance(declared, numbers.Real)
        if format_label(declared) == str(value) or (is_number and declared == value):
            return declared
    if isinstance(value, str) and not any(isinstance(each, str) for each in declared_values):
        labels = ", ".join(map(format_label, declared_values))
        raise UsageError(f"{name} cannot be {value}; it is one of {labels}")
    return value


def evaluate_quantity(name: str, quantity: Quantity, params: dict[str, object]) -> float:
    """A function gets the parameters that it names."""
    if callable(quantity):
        accepted = inspect.signature(quantity).parameters
        takes_all = any(each.kind == each.VAR_KEYWORD for each in accepted.values())
        quantity = quantity(**{k: v for k, v in params.items() if takes_all or k in accepted})
    if not 0 <= float(quantity) < math.inf:
        raise UsageError(f"{name} must be finite and not negative, not {quantity}")
    return float(quantity)


@dataclass(frozen=True)
class Benchmark:
    function: Callable[..., object]
    values_by_param: dict[str, list[object]]
    quantities: dict[str, Quantity]
    reference: str | None

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    @property
    def sweep(self) -> str:
        return " ".join(
            f"{name}={','.join(map(format_label, values))}"
            for name, values in self.values_by_param.items()
        )

    def create_problem(self, values: dict[str, Any]) -> Problem:
        params = {k: _find_value(k, self.values_by_param[k], v) for k, v in values.items()}
        quantities: dict[str, Any] = {
            name: evaluate_quantity(name, quantity, params)
            for name, quantity in self.quantities.items()
        }
        return Problem(functools.partial(self.function, **params), self.reference, **quantities)


benchmarks: dict[str, Benchmark] = {}


@overload
def benchmark(function: Function, /) -> Function: ...
@overload
def benchmark(
    *,
    reference: str | None = None,
    flops: Quantity = 0,
    bytes: Quantity = 0,
    rtol: Quantity = 0,
    atol: Quantity = 0,
    **params: object,
) -> Callable[[Function], Function]: ...
def benchmark(
    function: Function | None = None,
    /,
    *,
    reference: str | None = None,
    flops: Quantity = 0,
    bytes: Quantity = 0,
    rtol: Quantity = 0,
    atol: Quantity = 0,
    **params: object,
) -> Function | Callable[[Function], Function]:
    """Registers a function that returns `(inputs, {"name": implementation, ...})`.

    Each implementation is called with the inputs, and returns its outputs. The function is
    called again for new input values.

    Args:
        reference: The implementation that the others are checked against and compared with;
            by default the first.
        flops, bytes: The work of one call, as a number or a function of the parameters.
        rtol, atol: If either is set, an element's error is limited to atol + rtol * |expected|.
        params: The values of each parameter of the function. Every combination is measured.
    """
    values_by_param = {name: _list_values(name, values) for name, values in params.items()}
    quantities = {"flops": flops, "bytes": bytes, "rtol": rtol, "atol": atol}

    def register(function: Function) -> Function:
        name = function.__name__
        try:
            inspect.signature(function).bind(**params)
        except TypeError as error:
            raise TypeError(f"benchmark {name} cannot take {list(params)}: {error}") from None
        if name in benchmarks:
            raise ValueError(f"two benchmarks are named {name}")
        benchmarks[name] = Benchmark(function, values_by_param, quantities, reference)
        return function

    return register(function) if function else register
