"""`python -m wscrl`, which is how the workflow's rules call the command."""

from wscrl.cli.app import main

main()
