"""The `wscrl` program: its commands, and how their errors end it."""

import logging
import sys
from collections.abc import Callable

from cyclopts import App, Group, Parameter

from wscrl import __version__
from wscrl.cli import models, pairs, tables, workflow
from wscrl.errors import InputError, Stopped

app = App(
    name="wscrl",
    help="Weakly supervised causal representation learning, reproduced end to end.",
    version=__version__,
    default_parameter=Parameter(negative=()),
)
PAIRS, TABLES, WORKFLOW = map(
    Group.create_ordered, ("Your own data", "Tables and graphs", "The workflow")
)
COMMANDS: dict[Group, list[Callable[..., None]]] = {
    PAIRS: [
        pairs.fit,
        models.apply,
        models.evaluate,
        models.rename,
        models.calibrate,
        models.what_if,
        pairs.export,
        pairs.import_causalcircuit,
    ],
    TABLES: [tables.score, tables.graph_distance, tables.sortability, tables.discover],
    WORKFLOW: [workflow.plan, workflow.status, workflow.verify, workflow.compare],
}
for group, commands in COMMANDS.items():
    for command in commands:
        app.command(command, group=group)
app.command(workflow.reproduce, group=WORKFLOW, help_flags=[], version_flags=[])
app.command(workflow.stage, show=False)


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("wscrl").setLevel(logging.INFO)
    try:
        app(sys.argv[1:])
    except InputError as error:
        sys.exit(f"Error: {error}")
    except Stopped as reason:
        sys.exit(str(reason))
    except MemoryError:
        sys.exit("Error: there is not enough memory. Keep fewer rows or columns.")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}" if error.filename else str(error))
