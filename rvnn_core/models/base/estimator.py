"""What all estimators share: scikit-learn's conventions, saving and loading."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np

from ... import pretrained
from ...autodiff import Module
from ...autodiff.arrays import check_device
from ...autodiff.tensor import storage
from ...cells import CELLS
from ...errors import InputError
from ...structure import Cell
from ...training import model_file, rounding
from ...training.loop import Loop
from ...trees.textfile import FilePath
from . import cell_state

_UNSAVED = ("cell", "vectors", "init", "parser", "device", "checkpoint", "resume")


class NotFittedError(InputError, AttributeError):
    pass


class Estimator:
    """The constructor only stores its settings; `fit` makes the attributes that end in an underscore."""

    _kinds: ClassVar[dict[str, type["Estimator"]]] = {}
    _role: ClassVar[str | None] = None  # to scikit-learn: "classifier" or "regressor"
    network_: Any
    device: str = "cpu"
    history_: list[dict[str, float]]

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("rvnn_core."):
            cls._kinds[cls.__name__] = cls

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **settings: Any) -> Self:
        for name in settings.keys() - self._defaults().keys():
            raise InputError(f"{type(self).__name__} has no setting {name!r}; it has {', '.join(self._defaults())}")
        if "device" in settings and "network_" in vars(self):
            self.network_.to(settings["device"])
        vars(self).update(settings)
        return self

    def __repr__(self) -> str:
        defaults = self._defaults()
        changed = (f"{name}={value!r}" for name, value in self.get_params().items() if value != defaults[name])
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils  # only scikit-learn itself asks

        tags = utils.Tags(self._role, utils.TargetTags(required=False))
        if self._role == "classifier":
            tags.classifier_tags = utils.ClassifierTags()
        elif self._role == "regressor":
            tags.regressor_tags = utils.RegressorTags()
        elif hasattr(self, "transform"):
            tags.transformer_tags = utils.TransformerTags()
        return tags

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_") and "network_" not in vars(self):
            raise NotFittedError(f"this {type(self).__name__} is not trained yet; call fit, or rv.load a saved one")
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    @contextmanager
    def _fitting(self, loop: Loop, **fitted: Any) -> Iterator[None]:
        """Set the fitted attributes for the loop's run, and take them back if it ends before its first step."""
        before = dict(vars(self))
        try:
            vars(self).update(fitted, history_=loop.history)
            self.network_.to(self.device)
            yield
        finally:
            if not loop.has_trained:
                self.__dict__ = before

    def save(self, path: FilePath, compact: bool = False) -> None:
        """Write the model to one safetensors file. An older file there is replaced only once the new one is whole.

        With `compact`, word vectors are rounded to 8 bits a number, which is a quarter of their size.
        """
        model_file.write(path, *self._contents(compact))

    def _contents(self, compact: bool) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        weights: dict[str, np.ndarray] = {}
        tables = self.network_.word_tables() if compact else []
        for name, weight in self.network_.named_parameters().items():
            is_rounded = any(weight is table for table in tables)
            weights |= rounding.packed(name, weight.numpy()) if is_rounded else {name: storage(weight)}
        kind = min((kind for kind in self._kinds.values() if isinstance(self, kind)), key=type(self).__mro__.index)
        # Objects and paths stay out: the weights hold all that came from them.
        settings = {name: plain(getattr(self, name)) for name in kind._defaults() if name not in _UNSAVED}
        description: dict[str, Any] = {"estimator": kind.__name__, "settings": settings, "history": self.history_}
        description["run"] = vars(self).get("run_")
        if isinstance(cell := getattr(self.network_, "cell", None), Cell) and type(cell) not in CELLS.values():
            description["cell_sample"] = cell_state.sample_of(cell)
        for name, part in self._parts().items():
            description.setdefault("parts", {})[name], inner = part._contents(compact)
            weights |= {f"{name}/{key}": array for key, array in inner.items()}
        return description | self._describe(), weights

    def _parts(self) -> dict[str, "Estimator"]:
        """Trained models that this one needs. `_rebuild` finds them, loaded, under "parts" in its description."""
        return {}

    def _describe(self) -> dict[str, Any]:
        """All that `_rebuild` needs, as JSON."""
        raise NotImplementedError

    def _rebuild(self, description: dict[str, Any], cell: type[Cell] | Cell | None) -> None:
        """Make the fitted attributes, with weights of the right shapes."""
        raise NotImplementedError


def plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): plain(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float) else None


def load(path: FilePath, cell: type[Cell] | Cell | None = None, device: str = "cpu", **functions: Any) -> Any:
    """Read a saved model, or by the name "sentiment" the bundled one.

    The file holds no code, so a model with your own `cell`, `tokenizer` or `parser` function needs that back.
    """
    check_device(device)
    for name in functions.keys() - {"tokenizer", "parser"}:
        raise TypeError(f"load() got an unexpected keyword argument {name!r}")
    with _opened(path) as (description, weights):
        model = _rebuilt(description, weights, cell, functions)
    return model if device == "cpu" else model.set_params(device=device)


def load_part(path: FilePath, name: str) -> Estimator:
    with _opened(path) as (description, weights):
        return _part(name, description, weights)


@contextmanager
def _opened(path: FilePath) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
    """The contents of a file, which any error in using them names."""
    contents = model_file.read(pretrained.located(path))
    try:
        yield contents
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: the model cannot be rebuilt from its description ({error!r})") from error


def _rebuilt(
    description: dict[str, Any], weights: dict[str, np.ndarray], cell: type[Cell] | Cell | None, given: dict[str, Any]
) -> Estimator:
    if "estimator" not in description and "run" in description:
        raise InputError("it is the checkpoint of a run, not a model; resume the run to get its model")
    if description["estimator"] not in Estimator._kinds:
        raise InputError(f"it holds a {description['estimator']}, which this release lacks; upgrade rvnn-core")
    model = Estimator._kinds[description["estimator"]](**description["settings"]).set_params(**given)
    parts = {name: _part(name, description, weights) for name in description.get("parts", ())}
    model._rebuild(description | {"parts": parts, "given": given}, cell)
    model.history_ = description["history"]
    own = {name: array for name, array in weights.items() if name.partition("/")[0] not in parts}
    _fill(model.network_, rounding.unpacked(own))
    sample = description.get("cell_sample")
    if cell is not None and description.get("cell", {}).get("built_in"):
        sample = cell_state.sample_of(_rebuilt(description, weights, None, given).network_.cell)
    if cell is not None and sample:
        cell_state.check_sample(model.network_.cell, sample)
    return model


def _part(name: str, description: dict[str, Any], weights: dict[str, np.ndarray]) -> Estimator:
    own = {key.removeprefix(f"{name}/"): array for key, array in weights.items() if key.startswith(f"{name}/")}
    return _rebuilt(description["parts"][name], own, None, {})


def _fill(network: Module, weights: dict[str, np.ndarray]) -> None:
    parameters = network.named_parameters()
    for name in sorted(parameters.keys() | weights.keys()):
        wanted, found = (str(side[name].shape) if name in side else "absent" for side in (parameters, weights))
        if wanted != found:
            raise InputError(f"the weight {name} is {found} in the file but {wanted} in the model; is this its cell?")
        if not np.isfinite(weights[name]).all():
            raise InputError(f"the weight {name} has numbers that are not finite")
        parameters[name].replace(weights[name], weights[name].dtype, may_keep=True)
    if len({weight.dtype for weight in weights.values()}) > 1:
        raise InputError("its weights differ in precision")
