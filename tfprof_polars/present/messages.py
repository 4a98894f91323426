"""Text from a profile made harmless, and messages on standard error."""

import re

import click

# Control characters, and those that turn text around.
UNSAFE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
_UNSAFE_IN_A_LINE = re.compile(UNSAFE.replace("[", "[\t\n", 1))


def one_line(text: str) -> str:
    return _UNSAFE_IN_A_LINE.sub(escape_match, text)


def escape_match(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


def complain(message: str) -> None:
    click.echo("tfprof: " + re.sub(UNSAFE, escape_match, message), err=True)
