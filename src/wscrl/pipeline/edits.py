"""Whether the code that a job ran is still the code that its hash was taken of.

A file that is edited and restored has its old content, so only the time of its last change tells.
"""

import os
import sys
import time
from pathlib import Path

from wscrl.config.plugins import plugin_files

VARIABLE = "WSCRL_PLANNED_AT"
# In a record, in place of the code's hash. No plan has it, so the next run remakes the result.
EDITED = "edited during the run"

_loaded_as_planned: set[Path] = set()


def note_planning() -> None:
    """Call before any code is hashed. Jobs inherit the variable."""
    os.environ[VARIABLE] = str(time.time_ns())


def edited_sources() -> list[Path]:
    """Those that this process may have loaded after an edit.

    A module found unchanged stays in memory as it is, so a later edit of its file does no harm.
    """
    if VARIABLE not in os.environ:
        return []
    modules = {
        Path(module.__file__)
        for name, module in [*sys.modules.items()]
        if name.partition(".")[0] == "wscrl" and module.__file__
    }
    kernels = sys.modules.get("wscrl.native")
    read_later = {*Path(str(kernels.__file__)).parent.glob("*.[ch]")} if kernels else set()
    suspects = (modules - _loaded_as_planned) | read_later | plugin_files()
    edited = {path for path in suspects if _has_changed_since(path, int(os.environ[VARIABLE]))}
    _loaded_as_planned.update(modules - edited)
    return sorted(edited)


def _has_changed_since(path: Path, nanoseconds: int) -> bool:
    # Unlike the time of modification, this one cannot be set back, as by `cp -p`.
    return not path.exists() or path.stat().st_ctime_ns > nanoseconds
