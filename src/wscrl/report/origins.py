"""What each experiment's results were made with."""

from typing import Any

from wscrl.storage.experiments import Collected


def origin_of(experiment: Collected) -> dict[str, Any]:
    """Over every record that it collected, which may differ in commit and hardware."""
    made = [record.provenance for record in experiment.records()] or [experiment.record.provenance]
    libraries = {f"{k} {v}" for each in made for k, v in each.get("libraries", {}).items()}
    generated = (record.job["dataset"] for record in experiment.records("generate"))
    return {
        "preset": experiment.label,
        "data_seeds": sorted({dataset["seed"] for dataset in generated}),
        "commits": sorted({each.get("commit") or "unknown" for each in made}),
        "hardware": sorted({each.get("device") or "unknown" for each in made}),
        "libraries": sorted(libraries),
    }
