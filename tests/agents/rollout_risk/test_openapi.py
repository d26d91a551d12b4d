import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from agents.evidence.documents import Document
from agents.rollout_risk.agent import RolloutRiskAgent
from agents.rollout_risk.openapi.breaks import Flow
from agents.rollout_risk.openapi.nodes import Files
from agents.rollout_risk.openapi.schema_diff import SchemaDiff
from agents.rollout_risk.openapi.structure import Pair
from tests.support.analysis import on_repo

STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def schema_breaks(old, new, flow):
    before, after = (
        Files(side, lambda path, data=data: Document(copy.deepcopy(data))).root("s.json")
        for side, data in (("base", old), ("head", new))
    )
    return list(SchemaDiff().breaks(Pair([before], [after], flow, textual=False)))


def content(schema):
    return {"content": {"application/json": {"schema": schema}}}


def spec(paths=("/a",), schema=STRING, **more):
    operation = {"requestBody": content(schema), "responses": {"200": content(schema)}}
    return json.dumps({"openapi": "3.1.0", "paths": {path: {"post": operation} for path in paths}} | more, indent=1)


def run(repo, base, head):
    return on_repo(RolloutRiskAgent(), repo.propose(base, head))


def titles(repo, base, head):
    result = run(repo, base, head)
    assert result.status == "ok", result.unexamined
    return [finding.title for finding in result.findings if finding.category == "breaking_api"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (STRING | {"nullable": True}, {"type": ["string", "null"]}),
        (STRING | {"nullable": True}, {"anyOf": [STRING, {"type": "null"}]}),
        ({"type": ["string", "integer"]}, {"oneOf": [INTEGER, STRING]}),
        ({"enum": ["a", "b"]}, STRING | {"oneOf": [{"const": "b"}, {"const": "a"}]}),
        (INTEGER | {"minimum": 0, "exclusiveMinimum": True}, INTEGER | {"minimum": 1}),
        ({"type": "number", "maximum": 9, "exclusiveMaximum": True}, {"type": "number", "exclusiveMaximum": 9}),
        (STRING | {"minLength": 0}, STRING),
        ({"properties": {"a": STRING}}, {"type": "object", "allOf": [{"properties": {"a": STRING}}, {"title": "t"}]}),
        ({"$ref": "#/$defs/A", "$defs": {"A": STRING}}, {"$ref": "#b", "$defs": {"B": STRING | {"$anchor": "b"}}}),
        ({"items": {"$ref": "#"}}, {"items": {"items": {"$ref": "#"}}}),
        ({"type": "object"}, {"type": "object", "additionalProperties": True}),
    ],
)
def test_an_equivalent_rewrite_is_no_change(one, other):
    for flow in Flow:
        assert schema_breaks(one, other, flow) == schema_breaks(other, one, flow) == []


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        (INTEGER, {"type": "number"}),
        (INTEGER | {"format": "int32"}, INTEGER | {"format": "int64"}),
        (INTEGER | {"multipleOf": 4}, INTEGER | {"multipleOf": 2}),
        (STRING, {"anyOf": [STRING, INTEGER]}),
        (STRING, {"type": ["string", "null"]}),
        ({"const": "a"}, STRING),
        ({"items": STRING, "uniqueItems": True}, {"items": STRING}),
        ({"properties": {"a": STRING}, "required": ["a"]}, {"properties": {"a": STRING}}),
        ({"not": {"enum": [1, 2]}}, {"not": {"enum": [1]}}),
        ({"allOf": [STRING, {"maxLength": 3}]}, {"allOf": [STRING, {"maxLength": 4}]}),
    ],
)
def test_direction_decides(narrow, wide):
    assert schema_breaks(wide, narrow, Flow.SENT) and schema_breaks(narrow, wide, Flow.RECEIVED)
    assert schema_breaks(narrow, wide, Flow.SENT) == schema_breaks(wide, narrow, Flow.RECEIVED) == []


SMALL = st.integers(0, 3)
SCHEMAS = st.recursive(
    st.fixed_dictionaries({"type": st.sampled_from(["integer", "number"])}, optional={"minimum": SMALL})
    | st.fixed_dictionaries({"type": st.sampled_from(["string", ["string", "null"]])}, optional={"maxLength": SMALL})
    | st.fixed_dictionaries({"enum": st.lists(st.sampled_from(["a", "bb", "ccc"]), min_size=1, unique=True)}),
    lambda inner: (
        st.fixed_dictionaries({"type": st.just("array"), "items": inner})
        | st.fixed_dictionaries({"anyOf": st.lists(inner, min_size=1, max_size=3)})
        | st.fixed_dictionaries(
            {"type": st.just("object"), "properties": st.fixed_dictionaries({"a": inner})},
            optional={"required": st.just(["a"])},
        )
    ),
    max_leaves=4,
)
SCALARS = [None, -1, 0, 1, 2, 2.5, 3, "", "a", "bb", "ccc", "dddd"]
VALUES = [{}, [], *SCALARS, *([value] for value in SCALARS), *({"a": value} for value in SCALARS)]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(SCHEMAS, SCHEMAS)
def test_a_request_that_a_validator_now_refuses_is_always_reported(old, new):
    before, after = Draft202012Validator(old), Draft202012Validator(new)
    refused = [value for value in VALUES if before.is_valid(value) and not after.is_valid(value)]
    assert not refused or schema_breaks(old, new, Flow.SENT)
    for flow in Flow:
        assert schema_breaks(old, {"allOf": [{"$ref": "#/$defs/A"}], "$defs": {"A": old}}, flow) == []


def test_a_shared_schema_broken_once_is_one_finding(repo):
    def version(field):
        order = {"properties": {"total": field, "next": {"$ref": "#/components/schemas/Order"}}}
        return spec(("/a", "/b"), {"$ref": "#/components/schemas/Order"}, components={"schemas": {"Order": order}})

    assert titles(repo, {"api.json": version(INTEGER)}, {"api.json": version(STRING)}) == [
        "`Order.total` changed type from `integer` to `string` (request of `POST /a`)"
    ]


@pytest.mark.parametrize(
    ("folder", "is_contract"),
    [("docs", True), ("generated", True), ("tests/generated", False), ("docs/examples", False), ("vendor", False)],
)
def test_where_a_document_is_a_contract(repo, folder, is_contract):
    path = f"{folder}/shop.json"
    assert bool(titles(repo, {path: spec(("/a", "/b"))}, {path: spec()})) == is_contract


def test_swagger_converted_to_openapi_is_no_change(repo):
    swagger = """
swagger: "2.0"
basePath: /v1
securityDefinitions: {basic: {type: basic}}
security: [{basic: []}]
paths:
  /a/{id}:
    post:
      consumes: [multipart/form-data]
      parameters:
        - {name: id, in: path, required: true, type: integer}
        - {name: tags, in: query, type: array, items: {type: string}, collectionFormat: multi}
        - {name: file, in: formData, type: file, required: true}
      responses: {200: {schema: {type: string}}}
"""
    form = {"properties": {"file": STRING | {"format": "binary"}}, "required": ["file"]}
    operation = {
        "parameters": [
            {"name": "key", "in": "path", "required": True, "schema": INTEGER},
            {"name": "tags", "in": "query", "schema": {"type": "array", "items": STRING}},
        ],
        "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": form}}},
        "responses": {"200": content(STRING)},
        "security": [{"login": []}],
    }
    components = {"securitySchemes": {"login": {"type": "http", "scheme": "Basic"}}}
    openapi = json.dumps({"openapi": "3.0.3", "paths": {"/v1/a/{key}": {"post": operation}}, "components": components})
    assert titles(repo, {"swagger.yaml": swagger}, {"swagger.yaml": None, "openapi.json": openapi}) == []


def test_a_deleted_document_is_one_finding_unless_it_was_a_copy(repo):
    base = {"a.json": spec(("/a", "/b")), "c.json": spec(("/c",)), "docs/c.json": spec(("/c",))}
    assert titles(repo, base, {"a.json": None, "docs/c.json": None}) == [
        "The API lost 2 operations: `POST /a` and `POST /b`"
    ]


def test_in_a_webhook_the_client_reads_the_request(repo):
    def version(schema):
        return spec((), webhooks={"paid": {"post": {"requestBody": content(schema)}}})

    [title] = titles(repo, {"api.json": version(STRING)}, {"api.json": version({"type": ["string", "null"]})})
    assert "can now be null" in title


@pytest.mark.parametrize("ref", ["https://schemas.invalid/{}.json", "../../{}.json", "/etc/{}.json"])
def test_a_ref_out_of_the_repository_is_disclosed_and_not_followed(repo, ref):
    result = run(repo, *({"api.json": spec(schema={"$ref": ref.format(name)})} for name in "ab"))
    assert {finding.rule for finding in result.findings} == {"openapi-may-break"}
    assert [(gap.path, gap.needed) for gap in result.unexamined] == [("api.json", False)]


def test_a_schema_past_the_limit_is_a_needed_gap(repo):
    unions = {"allOf": [{"oneOf": [{"required": [f"a{n}"]}, {"required": [f"b{n}"]}]} for n in range(40)]}
    result = run(repo, {"api.json": spec()}, {"api.json": spec(schema=unions)})
    assert [(gap.needed, "2,000 alternatives" in gap.reason) for gap in result.unexamined] == [(True, True)]


def test_a_long_chain_of_schemas_is_followed_to_its_end(repo):
    def version(last):
        chain = {f"S{n}": {"items": {"$ref": f"#/definitions/S{n + 1}"}} for n in range(1200)}
        return spec(schema={"$ref": "#/definitions/S0"}, definitions=chain | {"S1200": last})

    [title] = titles(repo, {"api.json": version(STRING)}, {"api.json": version(INTEGER)})
    assert title.startswith("`S1200` changed type")


def test_a_flood_of_findings_is_capped(repo):
    found = titles(repo, {"api.json": spec([f"/{n}" for n in range(101)])}, {"api.json": spec(["/0"])})
    assert len(found) == 25
    assert sum("and 75 more changes" in title for title in found) == 1


def test_a_new_document_that_does_not_parse_is_a_needed_gap(repo):
    result = run(repo, {}, {"docs/openapi.yaml": "openapi: 3.0.3\npaths: [\n"})
    assert [gap.path for gap in result.unexamined if gap.needed] == ["docs/openapi.yaml"]


def test_a_shared_parameter_dropped_from_one_operation_is_placed_there(repo):
    def version(listed):
        return f"openapi: 3.0.3\npage: {{name: page, in: query}}\npaths:\n  /a:\n    get:\n      parameters: {listed}\n"

    [finding] = run(repo, {"api.yaml": version('[$ref: "#/page"]')}, {"api.yaml": version("[]")}).findings
    assert (finding.rule, finding.location.line_start) == ("openapi-input-removed", 6)


def test_a_referenced_file_that_stops_parsing_is_one_finding(repo):
    base = {"api.json": spec(("/a", "/b"), {"$ref": "order.json"}), "order.json": json.dumps(STRING)}
    [title] = titles(repo, base, {"order.json": "{"})
    assert "not valid JSON" in title


def test_security_for_the_whole_document_is_one_finding(repo):
    paths = ("/a", "/b", "/c")
    [title] = titles(repo, {"api.json": spec(paths)}, {"api.json": spec(paths, security=[{"key": []}])})
    assert title.endswith("and likewise in 2 more places")


def test_alike_alternatives_may_be_inlined():
    pet = {"properties": {"name": STRING}}
    named = {"oneOf": [{"$ref": "#/$defs/Cat"}, {"$ref": "#/$defs/Dog"}], "$defs": {"Cat": pet, "Dog": dict(pet)}}
    assert schema_breaks(named, {"oneOf": [pet, dict(pet)]}, Flow.SENT) == []
    assert schema_breaks(named, named | {"oneOf": named["oneOf"][:1]}, Flow.SENT)


def test_a_credential_among_enum_values_is_not_quoted(repo):
    token = "ghp_" + "Zq8Lr2Xv7Nc4Tb9Wm1Kd6Hs3Jf5Gy0PaUe2R"
    versions = [{"api.json": spec(schema={"properties": {"password": {"enum": v}}})} for v in (["a", token], ["a"])]
    [title] = titles(repo, *versions)
    assert title.startswith("`password` no longer accepts") and token not in title
