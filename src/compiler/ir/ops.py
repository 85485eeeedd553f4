"""Every op table. A target's own ops stand in its folder, and only its passes make them."""

import importlib

from compiler.ir.table import ATTRIBUTES, OPS

TABLES = (
    "ir.core_ops",
    "ir.alu_ops",
    "ir.memory_ops",
    "ir.subgroup_ops",
    "ir.cmat_ops",
    "ir.image_ops",
    "simd.ops",
    "x86.ops",
    "sm90.ops",
    "sm90.matrix.ops",
)
for table in TABLES:
    importlib.import_module(f"compiler.{table}")

ROLES = sorted({operand.name for op in OPS.values() for operand in op.operands})

__all__ = ["ATTRIBUTES", "OPS", "ROLES"]
