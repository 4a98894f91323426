"""Under which of the user's rules the profiles were read, since categories compare only under the same."""

from collections.abc import Iterator

from tfprof_polars.engine.engine import Engine
from tfprof_polars.engine.files import FilePart
from tfprof_polars.engine.stored import StoredPart
from tfprof_polars.query.editions import Rules

_RULES_SHOWN = 3


def rule_warnings(*engines: Engine, asked: Rules | None = None) -> Iterator[str]:
    """`asked` are the rules that the user gave, which can change nothing in an export."""
    places: dict[Rules, dict[str, None]] = {}
    for part in (part for engine in engines for part in engine.parts):
        if isinstance(part, FilePart):
            places.setdefault(part.options.rules, {})["the profile files"] = None
        elif isinstance(part, StoredPart):
            for key in dict.fromkeys(profile.record.edition for profile in part.profiles()):
                places.setdefault(part.export.manifest.editions[key].rules, {})[part.export.label] = None
    if asked is not None and (others := {name for rules, own in places.items() if rules != asked for name in own}):
        yield f"the rules do not apply to what {', '.join(sorted(others))} has stored; export its sources with them"
    elif len(places) > 1:
        kinds = "; ".join(f"{describe_rules(rules)} in {', '.join(own)}" for rules, own in places.items())
        yield f"the profiles were made under different rules, so their categories may not compare: {kinds}"


def describe_rules(rules: Rules) -> str:
    shown = ", ".join(f"{pattern} = {category}" for pattern, category in rules[:_RULES_SHOWN])
    return f"the rules ({shown}{', ...' * (len(rules) > _RULES_SHOWN)})" if rules else "no rules"
