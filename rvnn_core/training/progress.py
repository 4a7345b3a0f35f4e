"""What training tells the user, on standard error."""

import sys
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


class Progress:
    def __init__(self, verbose: bool) -> None:
        self.verbose = verbose

    def say(self, line: str) -> None:
        if self.verbose:
            print(line, file=sys.stderr, flush=True)

    def bar(self, items: Iterable[Item], total: int, title: str) -> Iterable[Item]:
        """A progress bar where someone is watching; logs get the epoch lines alone."""
        if not (self.verbose and (sys.stderr.isatty() or "ipykernel" in sys.modules)):
            return items
        from tqdm import tqdm

        return tqdm(items, title, total, leave=False, unit="batch")
