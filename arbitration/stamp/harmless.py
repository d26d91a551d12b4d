"""Whether what was pushed after an approval is provably harmless."""

from collections.abc import Sequence

from arbitration.change import Content
from arbitration.paths import extension_of, is_in_docs, is_licence, is_test, name_of
from arbitration.stamp.case import ChangedFile
from arbitration.stamp.classification import can_act
from arbitration.stamp.deny import categories_of
from arbitration.stamp.policy import Dismiss, StampPolicy
from arbitration.text import code

_NEVER_RUNS = Dismiss()


def why_not_harmless(delta: Sequence[ChangedFile], policy: StampPolicy) -> str | None:
    """Why the approval cannot stand, or None if the delta holds only prose and pictures. Tests run, so they count."""
    for file in delta:
        if not file.is_plain or file.content not in (Content.TEXT, Content.BINARY):
            return f"{code(file.path)} changed, and is not a plain file that could be read."
        for path in file.paths:
            if denied := categories_of(path, policy):
                return f"{code(path)} changed, which is denied as {code(min(denied))}."
            if is_licence(path):
                return f"{code(path)} changed, which holds licence terms."
            if (
                file.is_product
                or can_act(path)
                or not (_is_trivial(path, _NEVER_RUNS) and _is_trivial(path, policy.dismiss))
            ):
                return f"{code(path)} changed, which is not documentation."
            if file.content is Content.BINARY and extension_of(path) not in ("png", "jpg", "jpeg", "gif", "webp"):
                return f"{code(path)} changed, and is not text."
    return None


def _is_trivial(path: str, rules: Dismiss) -> bool:
    name = name_of(path).lower()
    by_extension = f".{extension_of(path)}" in map(str.lower, rules.trivial_extensions)
    by_name = name.removesuffix(".txt") in map(str.lower, rules.trivial_name_prefixes)
    # Elsewhere, Markdown may be a prompt or a template, and a picture part of the product.
    in_docs = "/" not in path or is_in_docs(path) or name.partition(".")[0] in _NEVER_RUNS.trivial_name_prefixes
    return in_docs and not is_test(path) and (by_extension or by_name)
