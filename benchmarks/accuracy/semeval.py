"""SemEval-2010 Task 8. --data holds TRAIN_FILE.TXT and TEST_FILE_FULL.TXT, which spaCy's en_core_web_lg parses."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from report import Scores, options, report

import rvnn_core as rv

ROWS: dict[str, dict[str, Any]] = {
    "mvrnn": {"cell": "mvrnn"},
    "average": {"cell": "average"},
    "treelstm-features": {
        "cell": "treelstm",
        "scope": "path",
        "window": 0,
        "features": "tags,relations,entity_types,hypernyms",
    },
}


def parsed(path: Path, wordnet: Path | None, cache: Path | None) -> list[rv.EntityPair]:
    if cache is None:
        return rv.datasets.read_relations(path, wordnet=wordnet)
    kept = cache / f"{path.stem}{'-wordnet' if wordnet else ''}.jsonl"
    if not kept.exists():
        cache.mkdir(parents=True, exist_ok=True)
        rv.datasets.write_relations(kept, parsed(path, wordnet, None))
    return rv.datasets.read_relations(kept)


def main() -> None:
    parser = options(__doc__, ROWS)
    parser.add_argument("--wordnet", type=Path, help="the folder of WordNet 3.0's files, for the row with features")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the parses between runs")
    parser.add_argument("--dev", action="store_true", help="hold out every fifth training sentence, and score on those")
    arguments = parser.parse_args()
    settings = ROWS[arguments.row]
    if arguments.vectors is None or ("features" in settings and arguments.wordnet is None):
        parser.error("every row needs --vectors, and the row with features needs --wordnet")
    vectors = rv.read_vectors(arguments.vectors)
    examples = parsed(arguments.data / "TRAIN_FILE.TXT", arguments.wordnet, arguments.cache)
    if arguments.dev:
        examples, scored = [pair for number, pair in enumerate(examples) if number % 5], examples[::5]
    else:
        scored = parsed(arguments.data / "TEST_FILE_FULL.TXT", arguments.wordnet, arguments.cache)

    def train(seed: int) -> Callable[[], Scores]:
        model = rv.RelationClassifier(**settings, vectors=vectors, random_state=seed, verbose=False).fit(examples)
        return lambda: model.evaluate(scored)

    report(arguments.row, arguments.seeds, train)


if __name__ == "__main__":
    main()
