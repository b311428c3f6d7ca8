"""Whether the validation losses of a sweep's settings can be compared."""

from collections.abc import Sequence

import torch

from wscrl.config.methods import MethodSpec
from wscrl.data.kinds import Data, chunks
from wscrl.errors import InterfaceError
from wscrl.methods.base import Method, Sizes, TrainedMethod, build_method
from wscrl.training.trainer import validate

ROWS = 200


def check_comparable(
    name: str, specs: Sequence[MethodSpec], sizes: Sizes, trained: Method, validation: Data
) -> None:
    if key := part_of_the_loss(name, specs, sizes, trained, validation):
        raise InterfaceError(
            f"{name}: {key} changes the validation loss of one and the same model, so that loss "
            f"cannot choose among its values. Give {key} one value, or leave it out of "
            "`validation_loss`. The target table_sweep shows the scores of each."
        )


@torch.no_grad()
def part_of_the_loss(
    name: str, specs: Sequence[MethodSpec], sizes: Sizes, trained: Method, validation: Data
) -> str | None:
    """A setting that gives the same codes another loss. `trained` has the first spec.

    Such a setting is a part of the yardstick, as a term's weight is, and its lowest loss would be
    that of the weight 0.
    """
    if not isinstance(trained, TrainedMethod) or trained.validates_by_likelihood:
        return None
    first, *others = specs
    changes = {
        (key, repr(value)): {key: value}
        for each in others
        for key, value in each
        if value != getattr(first, key)
    }
    rows = validation.first(ROWS)
    x = next(chunks(rows.x, ROWS))
    for (key, _), change in changes.items():
        twins = [
            build_method(name, each, sizes, 0) for each in (first, first.model_copy(update=change))
        ]
        states = [twin.to(x.device).state_dict() for twin in twins]
        shapes = [{part: tensor.shape for part, tensor in state.items()} for state in states]
        if shapes[0] != shapes[1]:
            continue
        # A tensor in which the two differ from the start holds the setting itself.
        learned = {
            part: tensor
            for part, tensor in trained.state_dict().items()
            if torch.equal(states[0][part], states[1][part])
        }
        for twin in twins:
            twin.load_state_dict(learned, strict=False)
        losses = [validate(twin, rows) for twin in twins if isinstance(twin, TrainedMethod)]
        if abs(losses[0] - losses[1]) > 0 and torch.equal(*(twin.represent(x) for twin in twins)):
            return key
    return None
