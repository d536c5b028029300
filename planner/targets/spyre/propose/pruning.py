"""Drops ways that no cheapest plan needs, which keeps the model of a whole network small."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from planner.ir import Value
from planner.targets.spyre.layouts.names import STANDARD, Layout
from planner.targets.spyre.rules.sites import Site
from planner.targets.spyre.rules.spaces import Way


def _in_order(way: Way) -> Way:
    needs, gives = (
        tuple(Layout(STANDARD, x.stick) if x.staggered else x for x in side)
        for side in (way.needs, way.gives)
    )
    return Way(needs, gives, way.loop)


def without_idle_staggers(sites: Sequence[Site], pinned: Iterable[Value]) -> list[Site]:
    """A stagger can pay only if a cast, a hint or a pin forces one somewhere within its reach.

    Anywhere else, the same plan with STANDARD in its place is legal and costs no more.
    """
    plain = {site: tuple(dict.fromkeys(map(_in_order, site.ways))) for site in sites}
    touching: dict[Value, list[Site]] = defaultdict(list)
    reached = []
    for site in sites:
        if plain[site] != site.ways:
            for value in (*site.operands, *site.results):
                touching[value].append(site)
            if not set(site.ways).issuperset(plain[site]):
                reached.append(site)
    reached += [site for value in pinned for site in touching.pop(value, ())]
    for site in reached:
        for value in (*site.operands, *site.results):
            reached += touching.pop(value, ())
    needed = set(reached)
    return [site if site in needed else replace(site, ways=plain[site]) for site in sites]
