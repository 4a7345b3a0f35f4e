"""The tasks that have no peer, with default settings for one epoch, in Python and on the command line.

    python benchmarks/speed/tasks.py --data DATA

The grid holds their cells against peers. These rows show what each task adds, and have no target.
"""

import argparse
import gzip
import json
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1]))
from peers.memory import in_child
from peers.protocol import Result, best_of, time_process
from tables import table

_LISTOPS_LINES = 2000


class Task(NamedTuple):
    estimator: str
    read: Callable[[Any], Any]  # of the module rvnn_core, which a small process must not import: see time_process
    path: Path | None = None  # for the command line
    options: tuple[object, ...] = ()
    settings: tuple[tuple[str, int], ...] = (("epochs", 1),)


def write_relations(source: Path, path: Path) -> None:
    """From the parses that come with the data, so that spaCy's time stays out."""
    with path.open("w", encoding="utf-8") as file:
        for r in json.loads(gzip.decompress(source.read_bytes())):
            if len(r["head"]) == len(r["sentence"]) and r["head"].count(0) == 1 and r["e1_end"] < r["e2_start"]:
                spans = {name: (r[f"{e}_start"], r[f"{e}_end"] + 1) for name, e in (("first", "e1"), ("second", "e2"))}
                print(
                    json.dumps({"words": r["sentence"], "heads": r["head"], "label": r["relation"]} | spans), file=file
                )


def with_number_labels(rv: Any, path: Path) -> Any:
    trees = rv.read_trees(path)
    return trees.with_root_labels([float(tree.label) for tree in trees])


def tasks(data: Path, scratch: Path) -> dict[str, Task]:
    sst, sick, msrp = data / "sst" / "dev.txt", data / "sick", data / "msrp" / "test"
    listops, relations = scratch / "listops.tsv", scratch / "relations.jsonl"
    listops.write_bytes(b"\n".join((data / "listops" / "test_d20s.tsv").read_bytes().splitlines()[:_LISTOPS_LINES]))
    write_relations(data / "semeval2010" / "dep" / "train_first2000.json.gz", relations)
    pairs, parses = sick / "SICK_train.txt", ("--parses", sick)
    return {
        "regression": Task("TreeRegressor", lambda rv: with_number_labels(rv, sst)),
        "relatedness": Task("PairRegressor", lambda rv: rv.datasets.read_sick(pairs, parses=sick), pairs, parses),
        "entailment": Task("PairClassifier", lambda rv: rv.datasets.read_sick(pairs, parses=sick), pairs, parses),
        "autoencoder": Task("TreeAutoencoder", lambda rv: rv.read_trees(sst), sst),
        "paraphrase": Task(
            "ParaphraseDetector",
            lambda rv: rv.datasets.read_msrp(msrp),
            msrp,
            (),
            (("epochs", 1), ("autoencoder_epochs", 1)),
        ),
        "relations": Task("RelationClassifier", lambda rv: rv.datasets.read_relations(relations), relations),
        "listops": Task("ListOpsClassifier", lambda rv: rv.datasets.read_listops(listops), listops),
    }


def in_python(name: str, data: Path, scratch: Path) -> Result:
    import rvnn_core as rv

    task = tasks(data, scratch)[name]
    examples, model = task.read(rv), getattr(rv, task.estimator)(**dict(task.settings), verbose=False)
    fit = best_of(lambda: model.fit(examples), 2)[0]
    predict = model.transform if name == "autoencoder" else model.predict
    return {"examples": len(examples), "fit": fit, "predict": best_of(lambda: predict(examples), 2)[0]}


def on_command_line(name: str, task: Task, model: Path) -> list[str]:
    if task.path is None:
        return ["-", "-"]
    settings = [f"--{setting.replace('_', '-')}={value}" for setting, value in task.settings]
    commands = (
        ("train", "--task", name, "--train", task.path, "--out", model, *settings, "--quiet"),
        ("predict", "--model", model, "--input", task.path),
    )
    runs = (time_process("-m", "rvnn_core", *command, *task.options, passes=1) for command in commands)
    return [f"{run['seconds']:.2f} s, {run['peak_mb']:.0f} MB" for run in runs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="holds sst/, sick/, msrp/, semeval2010/ and listops/")
    data, lines = parser.parse_args().data, []
    with tempfile.TemporaryDirectory() as folder:
        for name, task in tasks(data, scratch := Path(folder)).items():
            run = in_child(partial(in_python, name, data, scratch))
            rates = [f"{run['examples'] / run[work]:,.0f}" for work in ("fit", "predict")]
            commands = on_command_line(name, task, scratch / f"{name}.safetensors")
            lines.append([name, f"{run['examples']:,}", *rates, f"{run['peak_mb'] or 0:.0f}", *commands])
    print(
        table(
            ["task", "examples", "fit, a second", "predict, a second", "peak MB", "rvnn train", "rvnn predict"], lines
        )
    )


if __name__ == "__main__":
    main()
