"""DyNet (`pip install dynet38`) with automatic batching. It runs on one thread."""

from argparse import Namespace

import dynet_config

from .protocol import Job, Result, serve
from .workload import CLASSES, Tree, shuffled_batches, time_batches, word_width

dynet_config.set(mem=4096, random_seed=1, autobatch=1)

import dynet as dy  # noqa: E402

State = tuple[dy.Expression, dy.Expression | None]


def measure(job: Job, options: Namespace) -> Result:
    batches, words = shuffled_batches(job, options)
    d, lstm = job.dim, job.model == "treelstm"
    model = dy.ParameterCollection()
    embed = model.add_lookup_parameters((words, word_width(job)))
    weight, bias = model.add_parameters((5 * d if lstm else d, 2 * d)), model.add_parameters(5 * d if lstm else d)
    head, head_bias = model.add_parameters((CLASSES, d)), model.add_parameters(CLASSES)
    if lstm:
        leaf_weight, leaf_bias = model.add_parameters((3 * d, word_width(job))), model.add_parameters(3 * d)
    if job.model == "rntn":
        tensor = model.add_parameters((d * 2 * d, 2 * d), init="normal", std=0.01)
    trainer = dy.AdagradTrainer(model, learning_rate=0.02)
    trainer.set_clip_threshold(0)

    def leaf(word: int) -> State:
        if not lstm:
            return dy.tanh(embed[word]), None
        z = dy.affine_transform([leaf_bias, leaf_weight, embed[word]])
        c = dy.cmult(dy.logistic(z[:d]), dy.tanh(z[2 * d :]))
        return dy.cmult(dy.logistic(z[d : 2 * d]), dy.tanh(c)), c

    def compose(left: State, right: State) -> State:
        x = dy.concatenate([left[0], right[0]])
        z = dy.affine_transform([bias, weight, x])
        if job.model == "rntn":
            z = z + dy.reshape(tensor * x, (d, 2 * d)) * x
        if not lstm:
            return dy.tanh(z), None
        i, o, f_left, f_right = (dy.logistic(z[k * d : (k + 1) * d]) for k in range(4))
        c = dy.cmult(i, dy.tanh(z[4 * d :])) + dy.cmult(f_left, left[1]) + dy.cmult(f_right, right[1])
        return dy.cmult(o, dy.tanh(c)), c

    def step(trees: list[list[tuple[int, ...]]]) -> float:
        dy.renew_cg()
        losses, roots = [], []
        for tree in trees:
            states = []
            for left, right, word, label in tree:
                states.append(leaf(word) if word >= 0 else compose(states[left], states[right]))
                if label >= 0 and not job.infer:
                    losses.append(dy.pickneglogsoftmax(dy.affine_transform([head_bias, head, states[-1][0]]), label))
            roots.append(states[-1][0])
        if job.infer:
            logits = dy.affine_transform([head_bias, head, dy.concatenate_to_batch(roots)])
            return int(logits.npvalue().argmax(0).sum())
        loss = dy.esum(losses)
        value = loss.value()
        loss.backward()
        trainer.update()
        return value

    def prepare(batch: list[Tree]) -> list[list[tuple[int, ...]]]:
        return [list(zip(*(column.tolist() for column in tree[:4]), strict=True)) for tree in batch]

    return time_batches(job, options, step, batches, prepare)


if __name__ == "__main__":
    serve(measure)
