"""Where the committed results lie."""

from pathlib import Path

SCORECARD = "scorecard.csv"


def snapshot_folder(root: Path) -> Path:
    """For a preset's results folder. That of `paper` lies inside that of `laptop`."""
    folder = root.with_name("snapshot")
    return folder / "paper" if root.name == "paper" else folder


def paper_scorecard(root: Path) -> Path | None:
    """The values under `paper` that another preset's scorecard shows beside its own, if any."""
    path = snapshot_folder(root.with_name("paper")) / SCORECARD
    return path if root.name != "paper" and path.is_file() else None
