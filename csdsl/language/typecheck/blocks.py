"""The settings of a block, and the `phenomenon`, `sensors` and `report` blocks that are built from them."""

from typing import Any

from csdsl.diagnostics import error
from csdsl.language import ir
from csdsl.language.catalog.blocks import BLOCKS
from csdsl.language.catalog.tables import DataBuiltin
from csdsl.language.catalog.types import Type
from csdsl.language.mistakes import Mistakes
from csdsl.language.syntax import tree
from csdsl.language.typecheck.calls import bind_by_name, require_lengths
from csdsl.language.typecheck.checker import Checker
from csdsl.language.typecheck.fields import field_keys
from csdsl.language.typecheck.names import scope_of_key

_SEARCH_KEYS = ("occupancy", "readings")


def check_settings(checker: Checker, block: tree.Block) -> dict[str, ir.Expr]:
    """Check each `key = value` of a block against the catalog, and return the values by key."""
    mistakes = Mistakes()
    settings = {}
    refusal = f"`{block.keyword}` has no key"
    for parameter, node in bind_by_name(block.settings, BLOCKS[block.keyword], refusal, mistakes):
        with mistakes:
            settings[parameter.name] = checker.check(node, parameter, scope_of_key(block.keyword, parameter))
    mistakes.raise_if_any()
    return settings


def build_phenomenon(checker: Checker, name: str, block: tree.Block) -> ir.Phenomenon:
    """Check a `phenomenon` block, which describes either a field or, with `occupancy`, a search."""
    settings = check_settings(checker, block)
    if "occupancy" in settings:
        _require_only_search_keys(block)
    if "temporal" in settings and "history" not in settings:
        require_lengths(settings["temporal"])
    return ir.Phenomenon(span=block.span, name=name, **field_keys(settings))


def _require_only_search_keys(block: tree.Block) -> None:
    for setting in block.settings:
        if setting.key.text not in _SEARCH_KEYS:
            message = f"a phenomenon with `occupancy` takes no `{setting.key.text}`"
            hint = "A search takes only `occupancy` and `readings`. Declare the field as another phenomenon."
            raise error("unsupported", message, hint, setting.key.span)


def build_pool(checker: Checker, name: str, block: tree.Block) -> ir.Pool:
    """Check a `sensors` block. The keys that must be constant become plain Python values."""
    fields: dict[str, Any] = check_settings(checker, block)
    if "reads" in fields:
        reads = fields.pop("reads")
        fields["mounted"] = reads.value != "once"
        if reads.type is Type.DURATION:
            fields["every"] = reads.value
    for key in ("installed", "reopen", "currency", "contact"):
        if key in fields:
            fields[key] = fields[key].value
    if "repeat" in fields:
        fields["repeat"] = int(fields["repeat"].value)
    if "label" in fields:
        fields["label"] = _singular_and_plural(fields["label"])
    pool = ir.Pool(span=block.span, name=name, **(fields | _measured(fields)))
    if pool.every and not (pool.kind.traced or pool.kind.itineraries):
        message = "a device reads as it drives only if its path is known"
        hint = "Take the `availability` from `traces` or `gtfs`, or say `reads = always`."
        raise error("unsupported", message, hint, block.span)
    if pool.existing and (pool.installed or not pool.kind.fixed):
        message = "`existing` is for fixed sensors that the plan may keep or close"
        raise error("unsupported", message, "Leave it out.", pool.existing.span)
    return pool


def _singular_and_plural(label: ir.Expr) -> tuple[str, ...]:
    items = label.items if isinstance(label, ir.Items) else [label]
    nouns = tuple(str(item.value).strip() for item in items if isinstance(item, ir.Constant))
    if len(nouns) not in (1, 2) or not all(nouns):
        message = "a `label` is one noun, or its singular and its plural"
        raise error(
            "bad-value", message, 'Write `label = "station"` or `label = ["person", "people"]`.', label.span
        )
    return nouns


def build_report(checker: Checker, block: tree.Block) -> ir.ReportSettings:
    """Check the `report` block."""
    settings: dict[str, Any] = check_settings(checker, block)
    outline = settings.get("outline")
    if outline and not outline.entry_as(DataBuiltin).polygons:
        hint = 'Give a file of polygons, as in `outline = region("county.geojson")`.'
        raise error("wrong-type", "an outline needs polygons", hint, outline.span)
    return ir.ReportSettings(**settings)


def _measured(settings: dict[str, Any]) -> dict[str, Any]:
    """Return a pool's `measures` as names, and any list of noises, which must be as long."""
    fields: dict[str, Any] = {}
    if measures := settings.get("measures"):
        items = measures.items if isinstance(measures, ir.Items) else [measures]
        names = [item.name for item in items if isinstance(item, ir.Ref)]
        if len(set(names)) < len(names):
            raise error("duplicate", "`measures` names a phenomenon twice", "Name each once.", measures.span)
        fields["measures"] = tuple(names)
    noise = settings.get("noise")
    if isinstance(noise, ir.Items):
        is_constant = all(isinstance(item, ir.Constant) for item in noise.items)
        if not is_constant or len(noise.items) != len(fields.get("measures", ())):
            message = "a list of noises needs one number for each of the pool's `measures`"
            raise error("bad-value", message, "Write `measures = [pm10, no2]; noise = [2, 5]`.", noise.span)
        fields |= {"noises": noise.items, "noise": noise.items[0] if len(noise.items) == 1 else None}
    return fields
