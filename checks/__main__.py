"""The command line: `python -m checks NAME`."""

import click

import checks
from checks import fuzz, growth, large, soak

commands = {"soak": soak.main, "fuzz": fuzz.main, "large": large.main, "growth": growth.main}
main = click.Group(commands=commands, help=checks.__doc__, context_settings={"show_default": True})
main(prog_name="python -m checks")
