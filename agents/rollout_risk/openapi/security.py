"""Which credentials an operation accepts."""

from collections.abc import Iterator

from agents.rollout_risk.openapi import rules
from agents.rollout_risk.openapi.breaks import Break
from agents.rollout_risk.openapi.nodes import Node
from agents.rollout_risk.openapi.operations import Operation
from arbitration.text import code, listing

_SWAGGER_FLOWS = {"application": "clientCredentials", "accessCode": "authorizationCode"}

_Credentials = dict[str, frozenset[str]]
"""Scopes by scheme. Schemes are known by what a client sends, so renaming one is no change."""


def security_breaks(old: Operation, new: Operation) -> Iterator[Break]:
    before, after = _accepted(old), _accepted(new)
    at = _requirement(new) or _requirement(old)
    cause = at.identity
    if {} in after and {} not in before:
        yield Break(rules.SECURITY_REMOVED, f"{code(new.name)} no longer needs credentials", at, cause=cause)
    refused = [held for held in before if not any(_satisfies(held, needed) for needed in after)]
    if not refused:
        return
    held = refused[0]
    if closest := next((needed for needed in after if needed.keys() <= held.keys()), None):
        scopes = sorted(scope for scheme in closest for scope in closest[scheme] - held[scheme])
        text = f"now needs the scope {listing(map(code, scopes))}"
    elif added := next((needed.keys() - held.keys() for needed in after if needed.keys() > held.keys()), None):
        text = f"now needs {listing(sorted(added))}"
    else:
        text = f"no longer accepts {listing(sorted(held))}"
    if _requirement(old).value == _requirement(new).value:
        # It was a scheme's definition that changed, for every operation that names it.
        at, cause = _schemes(new.root) or _schemes(old.root), text
    yield Break(rules.SECURITY_TIGHTENED, f"{code(new.name)} {text}", at, cause=cause)


def _requirement(operation: Operation) -> Node:
    return operation.node["security"] or operation.root["security"]


def _schemes(root: Node) -> Node:
    return (root["components"].resolved()["securitySchemes"] or root["securityDefinitions"]).resolved()


def _accepted(operation: Operation) -> list[_Credentials]:
    accepted: list[_Credentials] = []
    for option in _requirement(operation).elements():
        needed = {
            name: (_forms(name, _schemes(operation.root)[name].resolved()), frozenset(s.text for s in node.elements()))
            for name, node in option.members().items()
        }
        # Each OAuth flow is one more way in.
        for index in range(max((len(forms) for forms, _ in needed.values()), default=1)):
            accepted.append({forms[index % len(forms)]: scopes for forms, scopes in needed.values()})
    return accepted or [{}]


def _forms(name: str, scheme: Node) -> list[str]:
    kind = scheme["type"].text
    if kind == "apiKey":
        where, key = scheme["in"].text, scheme["name"].text
        return [f"an API key in {code(where + ' ' + (key.lower() if where == 'header' else key))}"]
    if kind in ("http", "basic"):
        return [f"HTTP {code(scheme['scheme'].text.lower() or 'basic')} credentials"]
    if kind == "oauth2":
        flows = sorted(flow for flow in scheme["flows"].members() if not flow.startswith("x-"))
        return [f"the OAuth flow {code(_SWAGGER_FLOWS.get(flow, flow))}" for flow in flows or [scheme["flow"].text]]
    return [f"{code(kind or name)} credentials"]


def _satisfies(held: _Credentials, needed: _Credentials) -> bool:
    return all(scheme in held and scopes <= held[scheme] for scheme, scopes in needed.items())
