"""Write a subclass of Handler, and name it in a pipeline's `handler`."""

from tailrace._aggregate import Aggregate
from tailrace._handler import Handler, Setup
from tailrace._native import (
    Clock,
    Context,
    HandlerError,
    Input,
    ListState,
    MapState,
    Output,
    Row,
    RowOutput,
    RunInfo,
    Timer,
    ValueState,
)

__all__ = [
    "Aggregate",
    "Clock",
    "Context",
    "Handler",
    "HandlerError",
    "Input",
    "ListState",
    "MapState",
    "Output",
    "Row",
    "RowOutput",
    "RunInfo",
    "Setup",
    "Timer",
    "ValueState",
]
