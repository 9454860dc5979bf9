"""Finds the scenarios: each package beside the framework registers its own when it is imported."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from importlib import import_module

import scenarios
from overdub.logfmt.errors import BadInput
from scenarios.framework.lab import Lab

Body = Callable[[Lab], None]


@dataclass(frozen=True)
class Scenario:
    name: str
    body: Body
    quick: bool


_REGISTERED: dict[str, Scenario] = {}


def scenario(name: str, *, quick: bool = False) -> Callable[[Body], Body]:
    """Register a function as APPLICATION-TOPIC. A `quick` one takes seconds, and builds nothing."""

    def register(body: Body) -> Body:
        if name in _REGISTERED:
            raise ValueError(f"two scenarios are named {name}")
        _REGISTERED[name] = Scenario(name, body, quick)
        return body

    return register


def select(patterns: Sequence[str], quick: bool) -> list[Scenario]:
    """Return those that a pattern names, as a glob or as a prefix. No pattern names them all."""
    for module in pkgutil.iter_modules(scenarios.__path__):
        if module.ispkg:
            import_module(f"scenarios.{module.name}")
    known = [found for _, found in sorted(_REGISTERED.items()) if found.quick or not quick]
    for pattern in patterns:
        if not any(_names(pattern, found) for found in known):
            raise BadInput(f"no scenario is named {pattern!r}; --list shows them")
    return [found for found in known if not patterns or any(_names(p, found) for p in patterns)]


def _names(pattern: str, found: Scenario) -> bool:
    return fnmatchcase(found.name, pattern) or found.name.startswith(f"{pattern}-")
