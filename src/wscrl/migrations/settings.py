"""The settings that each spec had when digests were first stored.

Any other stays out of a dump while it has its default, so that adding one makes no result stale.
The file is keyed by class name: a spec that is renamed must be renamed there too.
"""

import json
from pathlib import Path

_LISTED = json.loads(Path(__file__).with_name("first_settings.json").read_bytes())
FIRST_SETTINGS: dict[str, set[str]] = {name: {*keys.split()} for name, keys in _LISTED.items()}
