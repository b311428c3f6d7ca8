"""The site that `make docs` builds, and the reference that it generates from the code."""

import json
import re
import runpy
import subprocess
import sys
from html import unescape
from urllib.parse import unquote, urlsplit

import pytest
from workflows import REPOSITORY

import wscrl
from wscrl import plugins
from wscrl.cli.app import app

REFERENCE = runpy.run_path(str(REPOSITORY / "docs/reference.py"))
COMMANDS = [name for name in app if app[name].show and not name.startswith("-")]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


def html_of(site, page):
    return (site / f"docs/{page}.html").read_text(encoding="utf-8")


def text_of(html):
    return unescape(re.sub(r"<[^>]+>", "", html))


def section(html, anchor):
    return re.search(rf'<h\d id="{anchor}">.*?(?=<h\d|<footer)', html, re.DOTALL)[0]


def test_pages_load_only_files_of_the_site_and_their_links_stay_alive(site):
    pages = [site / "index.html", *site.glob("docs/*.html")]
    assert len(pages) == 1 + len([*REPOSITORY.glob("docs/*.md")])

    for page in pages:
        html = page.read_text(encoding="utf-8")
        for tag, address in re.findall(r'<(\w+)[^>]* (?:src|href)="([^"#][^"]*)"', html):
            parts = urlsplit(address)
            if parts.netloc:
                assert tag == "a", address
            else:
                assert (page.parent / unquote(parts.path)).is_file(), (page.name, address)
    for sheet in site.rglob("*.css"):
        text = sheet.read_text(encoding="utf-8")
        assert not re.search(r"""(url\(|@import\s*)["']?(https?:)?//""", text), sheet.name


def test_every_table_is_rendered(site):
    for page in site.glob("docs/*.html"):
        assert not re.search(r"\| ?---", page.read_text(encoding="utf-8")), page.name


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_its_flags(site, command):
    text = text_of(section(html_of(site, "commands"), f"wscrl-{command}"))
    arguments = app[command].assemble_argument_collection(parse_docstring=True)
    flags = [each.name for each in arguments if each.show and each.name.startswith("--")]

    assert re.search(rf"^wscrl {command} (--\w|\[?[A-Z])", text, re.MULTILINE)
    assert [flag for flag in flags if flag not in text] == []
    assert [each.name for each in arguments if each.show and not each.parameter.help] == []


def test_a_section_on_a_command_that_is_gone_is_refused():
    with pytest.raises(ValueError, match=r"do not exist: \['train'\]"):
        REFERENCE["with_reference"]("# Commands\n\n## `wscrl train`\n\nIt trains.\n")


def test_every_key_of_the_schema_has_a_row(site):
    schema = json.loads((REPOSITORY / "config/schema.json").read_bytes())
    keys = {
        key
        for spec in (schema, *schema["$defs"].values())
        for key, setting in spec["properties"].items()
        if "$ref" not in setting
    }

    rows = re.findall(r"<tr>\s*<td><code>(\w+)</code>", html_of(site, "configuration"))

    assert keys - {*rows} == set()


def test_no_setting_lacks_its_meaning():
    tables = REFERENCE["settings"]() + REFERENCE["methods"]()

    assert re.findall(r"^\| `(\w+)` \|  \|", tables, re.MULTILINE) == []


def test_a_setting_has_its_meaning_its_bound_and_each_presets_value(site):
    training = section(html_of(site, "configuration"), "scalingtraining")
    rows = [text_of(row).strip().splitlines() for row in training.split("<tr>")[1:]]

    assert rows[0] == ["Key", "Meaning", "Takes", "paper", "laptop", "quick"]
    steps = next(row for row in rows if row[0] == "steps")
    assert steps[1].startswith("Gradient steps")
    assert steps[2:6] == ["integer ≥ 20", "140000", "2000", "1200"]


def test_every_public_name_is_described(site):
    names = [f"wscrl.{name}" for name in wscrl.__all__]
    names += [f"wscrl.plugins.{name}" for name in plugins.__all__]
    html = html_of(site, "python")

    assert [name for name in names if f'id="{name}"' not in html] == []
    assert 'id="wscrl.CausalRepresentation.fit"' in html
    assert not re.search(r'class="doc doc-contents[^"]*">\s*</div>', html)
