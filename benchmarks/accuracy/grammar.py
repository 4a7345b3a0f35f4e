"""Constituency parsing from words alone. --data is GUM's folder (splits.md and const/), or that of MASC's trees.

GUM's trees are a parser's output from gold tags, so its scores measure agreement with that parser. MASC has no
standard split. Of its documents in the order of their names, every fifth is test, and every tenth from the third
is dev.
"""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from report import Scores, options, report

import rvnn_core as rv

ROWS: dict[str, dict[str, Any]] = {"surnn": {}, "paper": {"context_words": 0}}
SPLITS = ("train", "dev", "test")


def documents(folder: Path) -> dict[str, list[Path]]:
    if (folder / "splits.md").exists():
        sections = dict(re.findall(r"^## (\w+)\n([^#]*)", (folder / "splits.md").read_text("utf-8"), re.MULTILINE))
        listed = {name: re.findall(r"\* (\S+)", sections[name]) for name in SPLITS}
        paths = {name: [folder / "const" / f"{document}.ptb" for document in listed[name]] for name in SPLITS}
        return {name: [path for path in paths[name] if path.exists()] for name in SPLITS}  # Reddit's have no text
    files = sorted(folder.glob("*.mrg*"), key=lambda path: path.name)
    dev, test = files[2::10], files[4::5]
    return {"train": [file for file in files if file not in dev + test], "dev": dev, "test": test}


def read(paths: list[Path]) -> rv.Forest:
    return rv.read_trees(paths, categories=True, strip_traces=True, strip_function_tags=True)


def main() -> None:
    parser = options(__doc__, ROWS)
    parser.add_argument("--dev", action="store_true", help="score on dev, not on test")
    parser.add_argument("--save", type=Path, help="keep the last model in this file")
    arguments = parser.parse_args()
    train, dev, test = map(read, documents(arguments.data).values())
    print(f"{len(train):,} training, {len(dev):,} dev and {len(test):,} test trees", file=sys.stderr)
    vectors = arguments.vectors and rv.read_vectors(arguments.vectors)

    def run(seed: int) -> Callable[[], Scores]:
        model = rv.GrammarParser(**ROWS[arguments.row], vectors=vectors, random_state=seed).fit(train, dev=dev)
        if arguments.save:
            model.save(arguments.save)

        def scores() -> Scores:
            found = model.evaluate(dev if arguments.dev else test)
            return found | {"gain": found["labelled_f1"] - found["pcfg_f1"]}

        return scores

    report(arguments.row, arguments.seeds, run)


if __name__ == "__main__":
    main()
