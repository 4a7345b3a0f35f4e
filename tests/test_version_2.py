"""Release 0.2.0 wrote the files in version_2/, and gave the answers listed there. Never write them again.

Each holds an estimator of `CASES` or a classifier with the named cell, and answers for that case's inputs.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from estimators import CASES

import rvnn_core as rv

pytestmark = pytest.mark.cpu_kernels
FOLDER = Path(__file__).parent / "version_2"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.parametrize("name", ANSWERS)
def test_a_saved_file_gives_the_same_first_answers(name):
    case, expected = CASES.get(name, CASES["TreeClassifier"]), ANSWERS[name]
    model = rv.load(FOLDER / f"{name}.safetensors")
    assert type(model) is case.kind
    found = case.answers(model)
    if isinstance(expected[0], str):
        assert found[: len(expected)] == expected
    else:
        np.testing.assert_allclose(np.concatenate(list(map(np.ravel, found)))[: len(expected)], expected, atol=2e-5)
