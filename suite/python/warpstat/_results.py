"""`measure` and `load`, which return the rows of a summary."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _native
from ._arrays import get_gpu_libraries
from ._benchmark import evaluate_quantity
from ._hooks import register_case
from ._memory import find_input_views
from ._problem import Implementations, Problem, validate_implementations

_CASE_NAME = "measure"


class Measurements(list[dict[str, Any]]):
    """A list of rows with the columns of summary.csv, which prints as warpstat's table."""

    def __init__(self, rows: Iterable[dict[str, Any]] = (), text: str = "") -> None:
        super().__init__(rows)
        self._text = text

    def __repr__(self) -> str:
        return self._text or super().__repr__()


def _receive_summary(
    function: Callable[..., bool], *arguments: object, notice: str = ""
) -> Measurements:
    texts: list[bytes] = []
    error = _native.Error()
    if not function(*arguments, _native.Receiver(lambda *both: texts.extend(both)), error):
        raise ValueError(str(error))
    rows = [
        {column: value for column, value in row.items() if not isinstance(value, list | dict)}
        for row in json.loads(texts[0])["measurements"]
    ]
    tracebacks = [
        f"{row['name']}: {row['reason']}" for row in rows if "\n" in (row["reason"] or "")
    ]
    paragraphs = [texts[1].decode(errors="replace").rstrip(), *tracebacks, notice]
    return Measurements(rows, "\n\n".join(paragraphs).rstrip())


def load(directory: str | os.PathLike[str]) -> Measurements:
    """Returns a run's rows, for pandas.DataFrame. Raises ValueError if it cannot be read."""
    return _receive_summary(_native.library.ws_python_load, os.fsencode(directory))


def measure(
    implementations: Implementations,
    /,
    *inputs: object,
    reference: str | None = None,
    scope: str | None = None,
    rounds: int = 10,
    flops: float = 0,
    bytes: float = 0,
    rtol: float = 0,
    atol: float = 0,
) -> Measurements:
    """Checks and times functions of `inputs` in this process. The result is not for citing.

    A function that is wrong or raises gets a row with a status and a reason, and no time.

    Args:
        scope: As in --scope; by default kernel for device arrays, and otherwise host.
        rounds: The number of interleaved rounds.
        reference, flops, bytes, rtol, atol: As in `benchmark`.
    """
    if not isinstance(implementations, Mapping):
        raise TypeError('measure takes {"name": function, ...}, then the inputs')
    validate_implementations(implementations, reference)
    quantities: dict[str, Any] = {"flops": flops, "bytes": bytes, "rtol": rtol, "atol": atol}
    problem = Problem(
        lambda: (inputs, implementations),
        reference,
        **{name: evaluate_quantity(name, value, {}) for name, value in quantities.items()},
        is_borrowed=True,
        prefers_device=scope not in (None, "host"),
    )
    devices = [view.layout.device for view in find_input_views(inputs)]
    device = next((each for each in devices if each is not None), None)
    if device is None and not devices and get_gpu_libraries():
        device = _native.get_current_device() or 0
    if device is None and scope is None:
        scope = "host"  # avoids creating a CUDA context
    argv = [_CASE_NAME, _CASE_NAME, "--quick", f"--rounds={rounds}", f"--device={device or 0}"]
    argv += [f"--scope={scope}"] if scope else []
    with register_case(_CASE_NAME, "", "", lambda _: problem):
        return _receive_summary(
            _native.library.ws_python_measure,
            len(argv),
            _native.create_argv(argv),
            notice="The rounds shared one process and one set of inputs: not for citing.",
        )
