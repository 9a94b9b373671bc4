"""Bringing a stack's subscriptions into line with a file: first a plan, then the writes."""

from forewarn_cli.importing.planning import Plan, plan_import
from forewarn_cli.importing.writing import carry_out, store_rows
from forewarn_cli.reading import safe_cell

__all__ = ["Plan", "carry_out", "plan_import", "safe_cell", "store_rows"]
