"""Tell the first word of a function's name from its syntax tree, in Python's standard library. Needs scikit-learn.

The trees hold types of nodes alone. Names, attributes and strings are left out, as any of them may repeat the label.
"""

import ast
import sysconfig
import zlib
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import rvnn_core as rv

VERBS = {"init", "repr", "get", "set", "is", "read", "write", "close"}

found = {}  # by content, so that a function that was copied to another file counts once
for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.FunctionDef) and (verb := node.name.strip("_").split("_")[0]) in VERBS:
            found.setdefault(ast.dump(node), (node, verb, path.name))
functions, verbs, files = map(np.array, zip(*found.values(), strict=True))
trees, held_out = rv.from_ast(functions, names=False), np.array([zlib.crc32(name.encode()) % 3 == 0 for name in files])

adam = {"optimizer": "adam", "learning_rate": 0.005, "word_optimizer": "adam", "word_learning_rate": 0.01}
model = rv.TreeClassifier("childsum", dim=48, pooling="max", dropout=0.2, word_std=0.5, epochs=20, **adam)
model.fit(trees[~held_out], verbs[~held_out]).save("functions.safetensors")

# The baseline counts the types of a tree's nodes, and ignores where they are.
counts = make_pipeline(
    TfidfVectorizer(analyzer=lambda tree: tree.words, sublinear_tf=True), LogisticRegression(C=10, max_iter=1000)
).fit(trees[~held_out], verbs[~held_out])
accuracy = {
    "always init": np.mean(verbs[held_out] == "init"),
    "counts of node types": counts.score(trees[held_out], verbs[held_out]),
    "Child-Sum Tree-LSTM": rv.load("functions.safetensors").score(trees[held_out], verbs[held_out]),
}
print(f"accuracy on {held_out.sum()} functions from {len(set(files[held_out]))} unseen files")
for name, share in accuracy.items():
    print(f"  {name:22}{share:.3f}")
