"""`rvnn history`."""

import click

import rvnn_core as rv

from .console import printable
from .outputs import check_output


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option("--out", metavar="FILE", help="Write an .html or .svg file in place of text.")
@click.option("--force", is_flag=True, help="Replace --out if it exists.")
def history(models: tuple[str, ...], out: str | None, force: bool) -> None:
    """Draw the loss and dev scores of saved models, epoch by epoch."""
    runs = {path: rv.load(path).history_ for path in models}
    picture = rv.plot_history(runs if len(runs) > 1 else runs[models[0]])
    if out is None:
        picture.print()
    else:
        check_output(out, force, models)
        picture.save(out)
        print(printable(f"saved {out}"))
