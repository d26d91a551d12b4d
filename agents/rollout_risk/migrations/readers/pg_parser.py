"""postgast and its node types. Imported by name, because mypy stops at a syntax error in the stubs that it ships."""

from importlib import import_module

postgast = import_module("postgast")
pg = postgast.pg_query_pb2
DecodeError = import_module("google.protobuf.message").DecodeError
