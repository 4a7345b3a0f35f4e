"""How the commands talk: results on standard output, all else on standard error, and no tracebacks."""

import gc
import io
import sys
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import click

import rvnn_core as rv

INTERRUPTED = 130  # the shell's status for Ctrl-C


def printable(value: object) -> str:
    """One line, with control characters escaped as they are in a drawn tree."""
    return rv.draw(rv.Tree(), [str(value)])


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def print_scores(scores: Mapping[str, float]) -> None:
    width = max(map(len, scores))
    for name, score in scores.items():
        print(f"{name.replace('_', ' '):{width}}  {score:.4f}")


def plain(label: Any) -> Any:
    """For JSON, which has no sets."""
    return sorted(label, key=str) if isinstance(label, set) else label


def shown(label: Any) -> str:
    """A label or a value, or several with commas between, on one line."""
    if isinstance(label, set | list):
        return ",".join(map(shown, plain(label)))
    return f"{label:.7g}" if isinstance(label, float) else _printable_label(label)


_printable_label = lru_cache(1024, typed=True)(printable)


def explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"out of memory{f' ({error})' if str(error) else ''}; use a smaller model, batch or file"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        gc.freeze()  # or each collection, and the one at exit, goes through all that was imported
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            super().invoke(ctx)
            sys.stdout.flush()  # here, where a closed pipe or a full disk is still ours to report
        except BrokenPipeError:
            raise  # click ends quietly
        except (rv.InputError, rv.DeviceError, rv.DivergenceError, OSError, MemoryError) as error:
            raise click.ClickException(printable(explain(error))) from error
        except KeyboardInterrupt:
            note("interrupted")
            ctx.exit(INTERRUPTED)
