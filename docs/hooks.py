"""MkDocs' hooks, which lay the site out like the repository.

A relative link then means the same on the site as on a forge, even one to the README, an example
or a table of the snapshot.
"""

import re
import runpy
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

REPOSITORY = Path(__file__).resolve().parents[1]
LINK = re.compile(r"\]\((?!\w+:)([^)#]+)")
COMMENT = re.compile(r"^<!--.*-->$", re.MULTILINE)

with_reference = runpy.run_path(str(REPOSITORY / "docs/reference.py"))["with_reference"]


def linked_from(pages: list[Path]) -> set[Path]:
    """Those pages, and every file of the repository that their links lead to."""
    found, waiting = set(), list(pages)
    while waiting:
        path = waiting.pop().resolve()
        # MkDocs reports a link to anything else as dead.
        if path in found or not (path.is_file() and path.is_relative_to(REPOSITORY)):
            continue
        found.add(path)
        if path.suffix == ".md":
            links = LINK.findall(path.read_text(encoding="utf-8"))
            waiting += [path.parent / link for link in links]
    return found


def on_files(files: Files, config: MkDocsConfig) -> Files:
    site = Files(file for file in files if file.src_dir != config.docs_dir)
    pages = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *REPOSITORY.glob("docs/*.md")]
    styles = [REPOSITORY / name for name in config.extra_css]
    for path in sorted(linked_from(pages + styles)):
        file = File(
            path.relative_to(REPOSITORY).as_posix(),
            src_dir=str(REPOSITORY),
            dest_dir=config.site_dir,
            use_directory_urls=config.use_directory_urls,
            inclusion=InclusionLevel.INCLUDED if path in pages else InclusionLevel.NOT_IN_NAV,
        )
        site.append(file)
    return site


def on_page_markdown(markdown: str, **_: object) -> str:
    # Unlike a forge, Python-Markdown needs an empty line around a table or a list.
    return COMMENT.sub("", with_reference(markdown))
