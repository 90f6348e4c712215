"""What a run keeps beside its samples and transactions, and is read only when it is wanted."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar


@dataclass(frozen=True)
class Attachment:
    """An item of one of a run's lists. Each subclass is a list, and its fields are stored as JSON.

    An excerpt of a run leaves out the items whose `time_s` or `transaction` lies outside it.
    """

    list_name: ClassVar[str]


@dataclass(frozen=True, kw_only=True)
class Detail(Attachment):
    """More about one transaction. Its times count from the transaction's start."""

    most_per_run: ClassVar[int]
    """A run keeps those of its first transactions, without the warm-ups."""
    transaction: int = 0
    """The place among the run's transactions, from 0. It is set when the detail is stored."""

    def is_wanted(self, kept: int) -> bool:
        """Whether a run that has so many of its kind keeps this one too."""
        return kept < self.most_per_run


A = TypeVar("A", bound=Attachment)
D = TypeVar("D", bound=Detail)


class Attachments:
    """The lists of one run. They may grow, and any thread may read them. This class has none."""

    def of(self, kind: type[A]) -> tuple[A, ...]:
        """Return a list, up to any damage."""
        return ()

    def detail(self, kind: type[D], transaction: int) -> D | None:
        """Return a transaction's detail, if it has been kept."""
        return next((item for item in self.of(kind) if item.transaction == transaction), None)

    def plain(self) -> Iterator[tuple[str, list[dict[str, Any]]]]:
        """Yield each list's name and items as they are stored, those of unknown kinds included."""
        return iter(())

    def is_damaged(self, kind: type[Attachment]) -> bool:
        """Whether `of` has met damage in a list. This reads nothing."""
        return False

    def damaged(self) -> list[str]:
        """Return the names of the lists that cannot be read to their end."""
        return []
