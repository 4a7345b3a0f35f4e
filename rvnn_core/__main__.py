"""`python -m rvnn_core` is the `rvnn` command."""

from .cli import main

if __name__ == "__main__":
    main(prog_name="rvnn")
