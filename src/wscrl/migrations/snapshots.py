"""The tables of snapshots that earlier releases wrote."""

from typing import Any


def upgrade_scorecard(card: Any) -> Any:
    """Before a dataset could stand in for a published one, each row was about its own."""
    return card if "our_dataset" in card else card.assign(our_dataset=card["dataset"])
