"""Rules for credentials. A finding names the kind of secret and its place, and nothing derived from its value."""

from collections.abc import Callable, Iterator

from agents.evidence.credentials import Form
from agents.rollout_risk.rule import Detector, Hit, rule
from agents.rollout_risk.secrets.leaks import Leak, leaks_by_file
from arbitration.findings import Confidence, Severity
from arbitration.text import code, count, listing

_IN_HISTORY = "Everyone with a clone can use it, and it stays in history after it is deleted."


def _of(leaks: list[Leak], *forms: Form) -> list[Leak]:
    return [leak for leak in leaks if leak.credential.form in forms and leak.confidence is not Confidence.LOW]


def _hit_for_file(leaks: list[Leak], title: str, show: Callable[[str], str] = code) -> Iterator[Hit]:
    """One hit for a file, at its surest leak. `title` has a `{}` for what was found."""
    if leaks:
        first = leaks[0]
        names = sorted({leak.credential.name for leak in leaks})
        title = title.format(listing(map(show, names)))
        if len(leaks) > len(names):
            title += f" ({count(len(leaks), 'value')})"
        if others := sorted({path for leak in leaks for path in leak.also_in} - {first.path}):
            title += f", also in {listing(map(code, others), limit=2)}"
        values = frozenset(leak.credential.value for leak in leaks)
        yield Hit(first.path, first.line, title, "\n".join(names), confidence=first.confidence, matched_values=values)


@rule(
    "secret-token",
    "secret",
    Severity.CRITICAL,
    reason=f"This has the form of a token that a provider issues. {_IN_HISTORY}",
    remedy="Revoke the token now, then read its replacement from the environment or a secret store.",
)
def token(leaks: list[Leak]) -> Iterator[Hit]:
    return _hit_for_file(_of(leaks, Form.TOKEN, Form.POSSIBLE_TOKEN), "{} added", str)


@rule(
    "secret-private-key",
    "secret",
    Severity.CRITICAL,
    reason=f"A private key proves its owner's identity. {_IN_HISTORY}",
    remedy="Replace the key pair, and supply the new private key at deployment from a secret store.",
)
def private_key(leaks: list[Leak]) -> Iterator[Hit]:
    return _hit_for_file(_of(leaks, Form.PRIVATE_KEY), "Private key added")


@rule(
    "secret-key-store",
    "secret",
    Severity.CRITICAL,
    reason=f"A key store holds private keys, behind a password that can be guessed offline. {_IN_HISTORY}",
    remedy="Replace its keys, and supply the new store at deployment from a secret store.",
)
def key_store(leaks: list[Leak]) -> Iterator[Hit]:
    return _hit_for_file(_of(leaks, Form.KEY_STORE), "Key store added")


@rule(
    "secret-in-url",
    "secret",
    Severity.CRITICAL,
    reason=f"The URL carries a password or token. {_IN_HISTORY}",
    remedy="Rotate the credential, and put it into the URL at run time or use a credential helper.",
)
def in_url(leaks: list[Leak]) -> Iterator[Hit]:
    return _hit_for_file(_of(leaks, Form.URL), "Credential added in a URL for {}")


@rule(
    "secret-hard-coded",
    "secret",
    Severity.CRITICAL,
    reason=f"A name that stands for a secret is given a literal value. {_IN_HISTORY}",
    remedy="Rotate the secret, then read it from the environment or a secret store.",
)
def hard_coded(leaks: list[Leak]) -> Iterator[Hit]:
    return _hit_for_file(_of(leaks, Form.ASSIGNMENT, Form.LOGIN), "Hard-coded credential added as {}")


@rule(
    "secret-test-key",
    "secret",
    Severity.LOW,
    reason="A key among tests or examples is harmless only while nothing real trusts it.",
    remedy="Check that it was made for this purpose, or generate it when the tests run.",
)
def fixture_key(leaks: list[Leak]) -> Iterator[Hit]:
    return _hit_for_file(
        [leak for leak in leaks if leak.confidence is Confidence.LOW], "Private key added as a fixture"
    )


DETECTOR = Detector("secrets", leaks_by_file, (token, private_key, key_store, in_url, hard_coded, fixture_key))
