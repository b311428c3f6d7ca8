"""Times the steps of the authors' own training loop, from a checkout of their release."""

import sys
import tempfile
import time
from itertools import pairwise
from statistics import median
from unittest.mock import MagicMock

BATCH, STEPS_PER_PHASE = 64, 25
STEPS_PER_EPOCH = -(-100_000 // BATCH)
# Epochs in each of the four phases, in their `scaling` and `scaling_fast` configurations.
CONFIGURED, SHORT = (10, 20, 30, 30), (1, 0, 1, 1)


def phase_seconds(checkout: str, variables: int) -> list[float]:
    """One step's CPU time in each phase. Their logging is left out."""
    sys.path.insert(0, checkout)
    sys.modules["mlflow"] = MagicMock()
    import hydra
    from experiments import scaling

    stamps, optimise = [], scaling.optimizer_step

    def stamped(*arguments: object) -> object:
        result = optimise(*arguments)
        stamps.append(time.process_time())
        return result

    scaling.optimizer_step = stamped
    scaling.validation_loop = lambda *arguments, **keywords: None
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "general": {"exp_name": "timing", "base_dir": folder, "seed": 0, "verbose": False},
            "data": {"dim_z": variables, "nature.seed": 0},
            "data.samples": {"train": BATCH * STEPS_PER_PHASE, "val": BATCH, "test": BATCH},
            "training": {
                "device": "cpu",
                "epochs": 4,
                "pretrain_epochs": 1,
                "model_interventions_after_epoch": 2,
                "deterministic_intervention_encoder_after_epoch": 3,
                "validate_every_n_steps": 0,
                "save_model_every_n_steps": 0,
            },
        }
        overrides = [
            f"{section}.{key}={value}"
            for section, values in settings.items()
            for key, value in values.items()
        ]
        with hydra.initialize_config_dir(f"{checkout}/config", version_base="1.1"):
            config = hydra.compose("scaling_ilcm", overrides)
        scaling.train(config, scaling.create_model(config))
    phases = (stamps[i : i + STEPS_PER_PHASE] for i in range(0, len(stamps), STEPS_PER_PHASE))
    return [median(b - a for a, b in pairwise(each)) for each in phases]


def run_seconds(seconds: list[float], epochs: tuple[int, ...]) -> float:
    """Training alone, without start-up, validation or ENCO."""
    return STEPS_PER_EPOCH * sum(a * b for a, b in zip(seconds, epochs, strict=True))
