"""Where the Snakefile, config/ and envs/ lie: in a checkout, or beside an installed package."""

from pathlib import Path

SOURCE_ROOT = Path(__file__).parents[1]
IS_INSTALLED = not (SOURCE_ROOT.parent / "Snakefile").exists() or SOURCE_ROOT.name != "src"
CHECKOUT = SOURCE_ROOT / "wscrl_workflow" if IS_INSTALLED else SOURCE_ROOT.parent
PRESETS = CHECKOUT / "config" / "presets"
