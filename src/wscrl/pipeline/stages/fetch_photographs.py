"""Fetch the tunnel's photographs through their makers' package, where there is a network."""

from tempfile import TemporaryDirectory

from safetensors.numpy import save

from wscrl.data.datasets import real
from wscrl.pipeline.jobs.datasets import PhotographsJob
from wscrl.pipeline.workspace import Workspace


def run(job: PhotographsJob, workspace: Workspace) -> None:
    workspace.path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=workspace.path.parent) as downloads:
        workspace.write(real.PHOTOGRAPHS, save(real.tunnel_photographs(downloads)))
    workspace.finish({})
