"""What training tells the user, on standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


class Progress:
    def __init__(self, verbose: bool) -> None:
        self.verbose = verbose

    def say(self, line: str) -> None:
        if self.verbose:
            print(line, file=sys.stderr, flush=True)

    def bar(
        self, items: Iterable[Item], total: int, title: str, size: Callable[[Item], int] = lambda _: 1
    ) -> Iterator[Item]:
        """A progress bar where someone is watching; logs get the epoch lines alone."""
        if not (self.verbose and (sys.stderr.isatty() or "ipykernel" in sys.modules)):
            yield from items
            return
        from tqdm import tqdm

        with tqdm(desc=title, total=total, leave=False, unit="batch") as shown:
            for item in items:
                yield item
                shown.update(size(item))
