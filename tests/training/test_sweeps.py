"""A sweep compares only losses that all its settings measure alike."""

import pytest
import torch

from wscrl.config.methods import METHODS, MethodEntry
from wscrl.data.kinds import Pairs
from wscrl.errors import InputError
from wscrl.methods.base import build_method
from wscrl.plugins import Sizes, TrainedMethod, TrainedSpec
from wscrl.training.sweeps import check_comparable


class Settings(TrainedSpec):
    weight: float = 1
    stored_weight: float = 1
    training_weight: float = 1
    slope: float = 0.1
    width: int = 4


class Weighted(TrainedMethod):
    def __init__(self, spec, sizes):
        super().__init__()
        self.spec = spec
        self.stored_weight = torch.nn.Buffer(torch.tensor(spec.stored_weight))
        self.layer = torch.nn.Linear(sizes.features, spec.width)

    def represent(self, x):
        return torch.nn.functional.leaky_relu(self.layer(x), self.spec.slope)[:, :2, None]

    def loss(self, x, x_after, step, generator):
        return {"total": self.spec.training_weight * self.validation_loss(x, x_after, generator)}

    def validation_loss(self, x, x_after, generator):
        change = (self.represent(x) - self.represent(x_after)).abs().mean()
        return self.spec.weight * self.stored_weight * change


@pytest.fixture
def check(monkeypatch):
    entry = MethodEntry("", f"{__name__}:Weighted", Settings, {"weighted": None})
    monkeypatch.setitem(METHODS, "weighted", entry)
    pairs = Pairs(*torch.randn(2, 50, 3, generator=torch.Generator().manual_seed(0)))

    def run(name="weighted", **changes):
        specs = [METHODS[name].spec(), METHODS[name].spec(**changes)]
        trained = build_method(name, specs[0], Sizes(3, 2), 1)
        check_comparable(name, specs, Sizes(3, 2), trained, pairs)

    return run


@pytest.mark.parametrize("key", ["weight", "stored_weight"])
def test_a_weight_within_the_validation_loss_is_refused_and_other_settings_are_not(key, check):
    others = {"learning_rate": 0.1, "training_weight": 0, "slope": 0.5, "width": 8}
    check(**others)
    check("ilcm", decoder_std=0.5, beta=0)

    with pytest.raises(InputError, match=f"weighted: {key} changes the validation loss"):
        check(**others, **{key: 0})
