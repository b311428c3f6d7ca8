"""The estimator as a step of scikit-learn's `Pipeline`."""

import inspect
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from wscrl.errors import InputError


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
