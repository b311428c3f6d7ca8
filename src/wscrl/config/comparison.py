"""Settings of `table_comparison` and `figure_comparison`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from wscrl.config.base import Distinct, Spec

Metric = Literal[
    "mcc",
    "disentanglement",
    "completeness",
    "informativeness",
    "intervention_accuracy",
    "shd",
    "sid",
]
ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Patterns = Annotated[Distinct[str], ONE_OR_MORE]


class Comparison(Spec):
    """Methods side by side, for a paper. Each runs with every one of `seeds`."""

    datasets: Patterns | dict[str, Patterns] = ("scaling-*",)
    """Names, in which * is a wildcard. Lists under titles are compared each by itself."""
    methods: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """By default those of the datasets' experiments. Each runs on the kinds that it takes."""
    metrics: Annotated[Distinct[Metric], ONE_OR_MORE] = ("mcc", "shd")
    """The table's columns. Each further one makes the tests stricter."""
    level: float = Field(0.05, gt=0, lt=1)
    """The chance that the table calls any difference where there is none."""
    caption: str = ""
    """Plain text, which comes before the description of the method."""
    label: str = Field("tab:comparison", pattern=r"^[A-Za-z0-9:._-]+$")
    """For LaTeX's \\ref."""


class Block(Spec):
    """Datasets of one kind, and the methods that take them, by the names that they are reported
    under."""

    title: str
    datasets: tuple[str, ...]
    methods: tuple[str, ...]
