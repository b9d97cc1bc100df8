"""Counts of the lines, rows and cells that reading skipped."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Problems:
    """For each kind of problem, such as "malformed lines", its count and its first example."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def add_problem(self, kind: str, example: str, count: int = 1) -> None:
        """Record `count` occurrences of `kind`, the first of which `example` describes."""
        self.counts[kind] += int(count)
        self.examples.setdefault(kind, example)

    def merge_counts(self, other: "Problems") -> None:
        """Add all problems of `other`."""
        for kind, count in other.counts.items():
            self.add_problem(kind, other.examples[kind], count)

    def list_notes(self) -> list[str]:
        """Return one sentence for each kind."""
        return [f"{kind} skipped: {count:,} (first: {self.examples[kind]})" for kind, count in self.counts.items()]
