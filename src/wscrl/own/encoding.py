"""A fitted model, applied to more observations."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from wscrl.arrays import Floats, Integers
from wscrl.errors import InputError
from wscrl.own.fitted import Fitted
from wscrl.storage.partners import columns_for

CHUNK = 2000


def matched(fitted: Fitted, x: NDArray[Any], names: list[str] | None, where: object) -> Any:
    """In the model's order of columns. Columns that it never saw are left out."""
    if fitted.names and names:
        x = x[:, columns_for(fitted.names, names, where)]
    if x.shape[1:] != fitted.features.shape:
        raise InputError(
            f"The model reads observations of the shape {fitted.features.shape}, but those of "
            f"{where} have {x.shape[1:]}."
        )
    return x


@torch.no_grad()
def codes_of(fitted: Fitted, x: NDArray[Any]) -> Floats:
    parts = (fitted.features.encode(x[i : i + CHUNK]) for i in range(0, len(x), CHUNK))
    return torch.cat([fitted.model.represent(part)[..., 0] for part in parts]).numpy()


@torch.no_grad()
def targets_of(fitted: Fitted, x: NDArray[Any], x_after: NDArray[Any]) -> Integers | None:
    targets: list[int] = []
    for i in range(0, len(x), CHUNK):
        halves = (fitted.features.encode(half[i : i + CHUNK]) for half in (x, x_after))
        if (target := fitted.model.infer_targets(*halves)) is None:
            return None
        targets += target.tolist()
    return np.array(targets)
