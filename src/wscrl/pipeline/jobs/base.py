"""What all jobs share, and what they are planned from."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

from pydantic import Field

from wscrl.config.base import Spec, fingerprint
from wscrl.io.store.layout import results_root
from wscrl.migrations.records import first_name_of
from wscrl.pipeline.jobs.lazy import code_hash, costs

if TYPE_CHECKING:
    from wscrl.pipeline.jobs.planner import Planner


class Job(Spec):
    """A unit of work. Its digest covers its settings and, through `needs`, all upstream.

    The methods that take a `plan` never run in a job, so no code hash covers them. They reach
    what only planning needs through `lazy`.
    """

    pattern: ClassVar[str]
    """Where its record lies, with its wildcards in braces."""
    covers_what_is_done: ClassVar[bool] = False
    """Its needs depend on which experiments were asked for or are finished."""
    is_bulky: ClassVar[bool] = False
    """Its files can be hundreds of gigabytes, and every job that reads one checks it."""
    has_siblings: ClassVar[bool] = False
    """It is one of a method's seeds or a dataset's shards, which must share their settings."""

    stage: str
    preset: str
    needs: dict[str, str] = Field(default_factory=dict)
    """The records to read, each with the digest of the job that must have written it."""
    code: str = ""
    """A hash of this stage's code and of all code upstream."""

    @property
    def record(self) -> str:
        """The file written last, below the preset's results folder."""
        return self.pattern.format_map(vars(self))

    @property
    def root(self) -> str:
        """The folder that it reads from and writes to."""
        return results_root(self.preset)

    @property
    def random_seed(self) -> int | None:
        """The seed of the job's own random draws, if it makes any."""
        return getattr(self, "seed", None)

    @property
    def module(self) -> str:
        """The one whose `run` does the work."""
        return f"wscrl.pipeline.stages.{self.stage}"

    @property
    def expects_warnings(self) -> bool:
        """They are among its results, and nothing to alarm the user with."""
        return False

    def digest(self) -> str:
        """Leaves out the code, and a stage's new name, so that results outlive an upgrade."""
        as_first_stored = self.model_copy(update={"stage": first_name_of(self.stage)})
        return fingerprint(as_first_stored.model_dump_json(exclude={"code"}))

    @classmethod
    def of(cls, plan: Planner, *values: Any, **wildcards: Any) -> Self:
        """The job for the wildcards of `pattern`."""
        if cls.covers_what_is_done:
            return cls.planned(plan, *values, **wildcards)
        return cast(Self, plan.remembered(cls, *values, **wildcards))

    @classmethod
    def planned(cls, plan: Planner, *values: Any, **wildcards: Any) -> Self:
        """Builds the job from only its own settings and the jobs that it needs."""
        raise NotImplementedError

    @classmethod
    def needing(
        cls,
        plan: Planner,
        needs: Iterable[Job],
        *plugged_in: str,
        constants: str = "",
        **fields: Any,
    ) -> Self:
        """`plugged_in` names, as "module:name", code that the stage imports at run time."""
        needs = list(needs)
        digests = {need.record: need.digest() for need in needs}
        job = cls(preset=plan.config.preset, needs=digests, **fields)
        modules = (job.module, *(name.partition(":")[0] for name in plugged_in))
        digest = code_hash.code_digest(modules, registries=cls.covers_what_is_done)
        own_code = code_hash.as_recorded("".join([digest, constants, *plugged_in]))
        code = [own_code, *(need.code for need in needs)]
        job = job.model_copy(update={"code": fingerprint("".join(code))})
        plan.by_record[job.record] = job
        return job

    def cost(self, plan: Planner) -> costs.Resources:
        """By default, that of reading the records that it needs."""
        return costs.Resources(megabytes=len(self.needs) / 10, seconds=len(self.needs) / 100)

    def workload(self, plan: Planner) -> costs.Workload | None:
        """The model that it trains, if it trains one."""
        return None

    def likely_seconds(self, plan: Planner) -> float:
        """On one core. Schedulers get the time without the C kernel, which may fail to build."""
        cost = self.cost(plan)
        work = self.workload(plan)
        in_kernel = work.kernel_seconds if work else None
        return cost.seconds + (in_kernel or cost.training)
