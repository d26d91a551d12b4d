"""The column behind a Django field. Options that never reach the database, such as `help_text`, are left out."""

import ast

from agents.rollout_risk.migrations.column_types import JOIN_TABLE, NOT_STORED, type_name
from agents.rollout_risk.migrations.operations import Column, Constraint
from agents.rollout_risk.migrations.readers.python_source import Scope, callee

# Matched by suffix, longest first, so that a project's `RichTextField` is a `TextField`.
_TYPES = {
    "SmallIntegerField": "smallint",
    "BigIntegerField": "bigint",
    "SmallAutoField": "smallint",
    "DateTimeField": "timestamptz",
    "BigAutoField": "bigint",
    "IntegerField": "integer",
    "BooleanField": "boolean",
    "AutoField": "integer",
    "JSONField": "jsonb",
    "TextField": "text",
    "CharField": "varchar",
}
_DEFAULT_LENGTHS = {
    "EmailField": 254,
    "URLField": 200,
    "SlugField": 50,
    "FileField": 100,
    "ImageField": 100,
    "FilePathField": 100,
}
_VOLATILE = ("Random", "RandomUUID", "UUID4", "UUID7")


def column_of(node: ast.expr | None, scope: Scope) -> Column:
    if not isinstance(node, ast.Call):
        return Column()
    field = callee(node)
    if "ManyToMany" in field or scope.argument(node, "through"):
        return Column(NOT_STORED if scope.argument(node, "through") else JOIN_TABLE)
    if field == "ForeignObject":
        return Column(NOT_STORED)
    is_key = field.endswith(("ForeignKey", "OneToOneField")) or scope.argument(node, "to") is not None
    stored_type = "foreign key" if is_key else _type(field, node, scope)
    computed = (
        field.endswith("AutoField")
        or scope.literal(node, "db_persist") is True
        or callee(scope.argument(node, "db_default")) in _VOLATILE
    )
    default = scope.argument(node, "default") or scope.argument(node, "db_default")
    has_default = (
        computed
        or field == "GeneratedField"
        or bool(scope.items(default) or isinstance(default, ast.List))
        or any(scope.literal(node, option) for option in ("auto_now", "auto_now_add"))
        # Django fills the existing rows of a blank text field with the empty string.
        or (scope.literal(node, "blank") is True and stored_type.startswith(("varchar", "text", "binary")))
    )
    not_null = not scope.literal(node, "null") and field != "NullBooleanField"
    constraints = _constraints(field, node, scope, is_key)
    return Column(stored_type, not_null, has_default, computed, constraints, scope.name(node, "db_column"))


def _type(field: str, node: ast.Call, scope: Scope) -> str:
    known = next((stored for suffix, stored in _TYPES.items() if field.endswith(suffix)), None)
    default_length = next((length for suffix, length in _DEFAULT_LENGTHS.items() if field.endswith(suffix)), None)
    length = scope.literal(node, "max_length") or default_length
    if known == "varchar" or (known is None and length and field != "BinaryField"):
        return type_name("varchar", [length])
    if field == "ArrayField":
        return f"{column_of(scope.argument(node, 'base_field', 0), scope).type}[]"
    sizes = (scope.literal(node, option) for option in ("max_digits", "decimal_places"))
    return known or type_name(field.removesuffix("Field"), sizes)


def _constraints(field: str, node: ast.Call, scope: Scope, is_key: bool) -> frozenset[Constraint]:
    primary = scope.literal(node, "primary_key")
    unique = scope.literal(node, "unique") or field.endswith("OneToOneField")
    indexed = scope.literal(node, "db_index")
    indexed = (is_key or field.endswith("SlugField")) if indexed is None else indexed
    present = {
        Constraint.PRIMARY_KEY: primary,
        Constraint.UNIQUE: unique and not primary,
        Constraint.INDEX: indexed and not unique and not primary,
        Constraint.FOREIGN_KEY: is_key and scope.literal(node, "db_constraint") is not False,
    }
    return frozenset(constraint for constraint, applies in present.items() if applies)
