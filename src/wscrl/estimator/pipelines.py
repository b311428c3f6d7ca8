"""The estimator as a step of scikit-learn's `Pipeline`."""

import inspect
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline

from wscrl.errors import InputError


class Output(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Puts finished values into the container that `set_output` or the global setting asks for.

    The estimator does not inherit that, since it would rename the argument `x` of `transform`.
    """

    def __init__(self, names: Any = ()) -> None:
        self.names = names

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        return self.names

    def transform(self, x: Any, values: Any) -> Any:
        return values


def check_input_features(given: Any, count: int, names: list[str] | None) -> None:
    """In scikit-learn's words. Named columns may stand among others."""
    if names and not {*names} <= {*map(str, given)}:
        raise InputError("input_features is not equal to feature_names_in_.")
    if not names and len(given) != count:
        raise InputError(f"input_features should have length equal to {count}, not {len(given)}.")


def second_halves(y: Any, x_after: Any, is_unpaired: bool) -> Any:
    """A pipeline hands every step its y, which is a later step's target if the data need none."""
    if x_after is not None:
        return x_after
    return None if is_unpaired and np.ndim(y) == 1 else y


def refuse_half_transformed(kind: type, is_named: bool) -> None:
    """Earlier steps transform x alone, and their effect would look like an intervention.

    The data cannot always show that, and a step is not told of its pipeline. So this asks the
    calls that led here.
    """
    for caller in inspect.stack(context=0):
        pipeline = caller.frame.f_locals.get("self")
        if not isinstance(pipeline, Pipeline):
            continue
        steps = [step for _, step in pipeline.steps if step not in (None, "passthrough")]
        comes_later = not _holds(steps[0], kind) and _holds(pipeline, kind)
        if comes_later and not (is_named and "x_after" in (pipeline.transform_input or ())):
            raise InputError(
                "The pipeline's earlier steps transform only the first half of each pair. Drop "
                "them, since the fit scales its data itself. Or turn on metadata routing, build "
                "the pipeline with transform_input=['x_after'], and call fit(x, x_after=...)."
            )


def _holds(step: Any, kind: type) -> bool:
    parts = step.get_params().values() if hasattr(step, "get_params") else ()
    return any(isinstance(part, kind) for part in (step, *parts))
