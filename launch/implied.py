"""The nodes that a launch file gets without naming them."""

from typing import Any

from kinopsis.core.errors import InputError
from kinopsis.launch.plan import NodePlan, Plan


def with_implied(tables: dict[str, NodePlan], plan: Plan, owner: str) -> dict[str, NodePlan]:
    """`owner` is a host or a lone node: others then share the pipeline's name."""
    tables, suffix = dict(tables), owner and f"@{owner}"
    kinds = {name: table.kind_of(name) for name, table in tables.items()}
    implied: dict[str, dict[str, Any]] = {"monitor": {}}
    if plan.out:
        implied["writer"] = {"out": plan.out.absolute()}
    if "view" in kinds.values():
        for name in (name for name in kinds if kinds[name] == "capture"):
            watchable = {"speed": 1.0} | tables[name].model_dump(exclude_unset=True)
            tables[name] = NodePlan.model_validate(watchable)
        if not (owner or {"recorder", "replay"} & {*kinds.values()}):
            implied["recorder"] = {}  # idle, until the page's button is pressed
    for kind, settings in implied.items():
        if kind + suffix in tables:
            raise InputError(f"nodes.{kind}: that name is taken by a node of every run")
        tables[kind + suffix] = NodePlan(kind=kind, **settings)
    return tables
