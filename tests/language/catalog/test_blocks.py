"""The catalog's keys and the IR's fields stay in step."""

from csdsl.language import ir
from csdsl.language.catalog.blocks import BLOCKS, SOLVE


def test_the_catalog_and_the_nodes_agree():
    defaults = ir.SolveSettings().model_dump()
    defaults["validate"] = defaults.pop("validates")
    assert {name: option.default for name, option in SOLVE.items()} == defaults
    assert set(BLOCKS["phenomenon"]) == set(ir.Phenomenon.model_fields) - {
        "span",
        "name",
        "has_default_kernel",
    }
    assert set(BLOCKS["sensors"]) - {"reads"} == set(ir.Pool.model_fields) - {
        "span",
        "name",
        "mounted",
        "every",
        "noises",
    }
