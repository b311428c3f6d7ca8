"""The configuration of a results folder's latest run, kept so that it can be checked later."""

import json
from pathlib import Path
from typing import Any

from wscrl.errors import InputError
from wscrl.specs.config import Config
from wscrl.storage.atomic import write_atomically

FORMAT_VERSION = 1
FILE = "settings.json"


def write_settings(root: Path, config: Config) -> None:
    fields = {"format_version": FORMAT_VERSION, "config": config.model_dump(mode="json")}
    write_atomically(root / FILE, (json.dumps(fields, indent=1) + "\n").encode())


def read_settings(root: Path) -> dict[str, Any] | None:
    path = root / FILE
    if not path.exists():
        return None
    try:
        fields = json.loads(path.read_bytes())
        if fields["format_version"] <= FORMAT_VERSION:
            return dict(fields["config"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Delete it; the next run writes it again.") from None
    raise InputError(f"{path} is from a newer release of wscrl. Upgrade wscrl.")
