import abc
import types
import typing

from tailrace._native import Codec, HandlerError
from tailrace._types import Declared


class Aggregate[Value, Partial, Result](abc.ABC):
    """An aggregate of your own, for the ready handlers `window` and `aggregate`.

    A Value that is a dataclass takes one argument for each field. Rows with a null argument are
    skipped. A Partial is stored as state is. Each worker has its own instance.
    """

    @abc.abstractmethod
    def start(self, value: Value) -> Partial:
        """The partial result of one row."""

    @abc.abstractmethod
    def merge(self, earlier: Partial, later: Partial) -> Partial:
        """Any partial results may be merged, so their grouping must not matter."""

    @abc.abstractmethod
    def finish(self, partial: Partial) -> Result: ...


def codecs_of(aggregate: type) -> tuple[Codec, Codec, Codec]:
    """Of its value, its partial result and its result."""
    bases = (base for parent in aggregate.__mro__ for base in types.get_original_bases(parent))
    given = next((base for base in bases if typing.get_origin(base) is Aggregate), None)
    if given is None:
        raise HandlerError(
            "it names no types. Derive it from tailrace.Aggregate[VALUE, PARTIAL, RESULT]"
        )
    value, partial, result = typing.get_args(given)
    state, output = Declared(is_state=True), Declared(is_state=False)
    return (
        state.codec(value, "the value"),
        state.codec(partial, "the partial result"),
        output.codec(result, "the result"),
    )
