"""`save` and `load`, for every estimator and for the result of `train`."""

import importlib
from pathlib import Path
from typing import Any

import steepest
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.storage import container
from steepest.storage.atomic import PathLike, atomic_write, check_destination

MODEL_NAME = "model.safetensors"


def save(model: object, path: PathLike, *, overwrite: bool = True) -> None:
    """Save a fitted model to a file, or as `model.safetensors` in a folder that exists.

    The file appears whole or not at all. An earlier model file is replaced unless `overwrite` is
    False; a file of any other kind is never replaced.
    """
    if not isinstance(model, Stored):
        raise InputError(
            f"Cannot save a {type(model).__name__}: save(model, path) takes one of Steepest's own "
            "estimators, or the result of train."
        )
    if hasattr(model, "fit"):
        _require_fitted(model)
    description, tensors = container.encode(model, _find_class)
    path = model_path(path)
    check_destination(path, overwrite=overwrite)
    if path.exists() and path.suffix != ".safetensors" and not container.is_replaceable(path):
        raise InputError(f"{path} exists and is not a model file. Choose another name.")
    with atomic_write(path, overwrite=overwrite) as temporary:
        container.write(temporary, description, tensors)


def write_model(model: Stored, path: Path) -> None:
    """Write straight to `path`, for a caller that will move the file into place."""
    container.write(path, *container.encode(model, _find_class))


def load(path: PathLike) -> Any:
    """Open a model file, or the folder that `train` wrote. No code from the file is run."""
    path = model_path(path)
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    model = container.read(path, _find_class)
    if not isinstance(model, Stored):
        raise InputError(f"The model file {path} is damaged: it holds no model.")
    return model


def load_for_tables(path: PathLike, method: str) -> Any:
    """Open a model for a command, which will call this method with a table."""
    model = load(path)
    if not hasattr(model, "predict_with_notes"):
        raise InputError(
            f"{path} holds a {type(model).__name__}, which knows nothing of a table's columns. "
            "Use it from Python with steepest.load, or make a model with steepest train."
        )
    if not hasattr(model, method):
        raise InputError(f"{path} was not made by steepest train, so it has no target to {method}.")
    return model


def model_path(path: PathLike) -> Path:
    """Return the model file that `path` stands for."""
    path = Path(path).expanduser()
    return path / MODEL_NAME if path.is_dir() else path


def _find_class(name: str) -> type[Stored] | None:
    """The allow-list. Importing a public class registers it, and the classes that it holds."""
    if name not in Stored.classes:
        if name in dir(steepest):
            getattr(steepest, name)
        else:
            importlib.import_module("steepest.jobs.trained_model")
    return Stored.classes.get(name)


def _require_fitted(estimator: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(estimator)
    except NotFittedError:
        name = type(estimator).__name__
        raise InputError(f"Cannot save this {name}: it is not fitted yet. Call fit.") from None
