"""What the loaded plug-ins offer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DatasetEntry:
    """`implementation` is its class, as "module:name"."""

    implementation: str
    variables: int


@dataclass(frozen=True)
class Plugin:
    methods: list[str]
    datasets: dict[str, DatasetEntry]


# By the file or entry point that the user named.
PLUGINS: dict[str, Plugin] = {}
