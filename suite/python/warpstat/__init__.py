"""Checks and times PyTorch, Triton, CuPy and NumPy code, with confidence intervals."""

from . import _launcher
from ._benchmark import benchmark
from ._problem import Skip
from ._program import main
from ._results import Measurements, load, measure

__all__ = ["Measurements", "Skip", "benchmark", "load", "main", "measure"]

_launcher.serve_if_fork_server()
