"""`python -m wscrl`, the same as `wscrl`."""

from wscrl.cli.app import main

main()
