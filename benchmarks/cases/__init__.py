"""The registry. A family of cases is a module with a list `CASES`; name it here to add it."""

from benchmarks.cases import (
    blocked,
    browse,
    casework,
    commands,
    dashboard,
    deciding,
    defending,
    episodes,
    failures,
    judging,
    overhead,
    quotas,
    ranking,
    replicas,
    reusing,
    scoring,
    screens,
    streams,
)

_FAMILIES = (
    overhead,
    episodes,
    streams,
    quotas,
    judging,
    ranking,
    replicas,
    reusing,
    failures,
    scoring,
    dashboard,
    blocked,
    browse,
    screens,
    defending,
    casework,
    commands,
    deciding,
)
CASES = {case.name: case for family in _FAMILIES for case in family.CASES}
