"""Reach into a training run."""

from rvnn_core.training.loop import Loop


def before_step(monkeypatch, number, action):
    step = Loop._step

    def hooked(loop, *arguments):
        if loop.steps == number:
            action(loop)
        return step(loop, *arguments)

    monkeypatch.setattr(Loop, "_step", hooked)
    monkeypatch.setattr(Loop, "_steps_at_once", lambda *_: 1)
