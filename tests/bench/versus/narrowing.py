"""A quick look at some of a part. Its figures are printed, and not written into the manual."""

from dataclasses import dataclass

from tests.bench.versus.engines import FLINK_HEAP, FLINK_PLAIN_SQL, FLINK_ROCKSDB, OURS, RELAY
from tests.bench.versus.nexmark_queries import QUERIES

ENGINES = {
    "tailrace": OURS,
    "heap": FLINK_HEAP,
    "plain": FLINK_PLAIN_SQL,
    "rocksdb": FLINK_ROCKSDB,
    "relay": RELAY,
}
WORKLOADS = ("tumbling", "sliding", "sessions", "dedupe", "totals", *(f"q{n}" for n in QUERIES))


@dataclass(frozen=True)
class Narrowing:
    workloads: tuple[str, ...] = ()
    """Empty for all of them."""
    engines: tuple[str, ...] = ()
    """Keys of ENGINES, or empty for all of them."""
    scale: float = 1
    """The share of the usual rows, or of the usual time."""

    @property
    def is_whole(self) -> bool:
        return self == Narrowing()

    def has_workload(self, name: str) -> bool:
        return not self.workloads or name in self.workloads

    def has_engine(self, engine: str) -> bool:
        return not self.engines or engine in (ENGINES[name] for name in self.engines)
