"""What `source=snapshot` can make, and from which files."""

from functools import cache
from pathlib import Path

from wscrl.checkout import CHECKOUT
from wscrl.config.base import fingerprint
from wscrl.io.store.layout import experiment_path, results_root, snapshot_folder
from wscrl.pipeline.code_hash import file_digest
from wscrl.report.outputs import OUTPUTS, USERS_OWN, values_file


def folder_of(preset: str) -> Path:
    """That of the working directory, or else the checkout's."""
    own = snapshot_folder(Path(results_root(preset)))
    return own if own.is_dir() or not (CHECKOUT / own).is_dir() else CHECKOUT / own


@cache
def digest_of(folder: Path) -> str:
    files = sorted(path for path in folder.glob("*/*") if path.suffix in (".csv", ".json"))
    return fingerprint("".join(map(file_digest, files)))


def why_not_redrawn(name: str, preset: str) -> str | None:
    """For a table or a figure."""
    output, folder = OUTPUTS[name], folder_of(preset)
    if {*output.collections} <= {*USERS_OWN}:
        return "It shows runs of your own, so leave out source=snapshot."
    if output.shows_images:
        return f"It shows images, of which the snapshot has only {folder}/figures/{name}.png."
    files = [values_file(name)] if output.values else map(experiment_path, output.collections)
    if any((folder / file).is_file() for file in files):
        return None
    return f"{folder} does not hold its results. Leave out source=snapshot, to run it."
