"""`${{ }}` expressions, which the runner pastes into a script before the shell reads it."""

import re
from collections.abc import Iterator, Mapping

_EXPRESSION = re.compile(r"\$\{\{(.{0,2000}?)\}\}", re.DOTALL)
_INDEX = re.compile(r"\[\s*(?:'([\w-]+)'|[\d*]+)\s*\]")
_MEMBER = re.compile(r"(?<!\w)\(([\w.| -]+)\)(\.[\w.-]+)")
_STRING = re.compile(r"'[^']*'")
_PREDICATE = re.compile(r"\b(contains|startswith|endswith|hashfiles)\s*\((?:[^()]|\([^()]*\))*\)")
_CONTEXT = re.compile(r"(?<![\w.*-])(!\s*|[=!<>]=\s*|[<>]\s*)?([a-z_][\w.*-]*+)(\s*(?:[=!]=|[<>]|&&))?")
_UNTRUSTED = re.compile(
    r"github(\.head_ref|\.event(\.("
    r"(issue|pull_request|discussion|comment|review|review_comment|answer)(\.(title|body))?"
    r"|pull_request\.head(\.(ref|label|repo\.(default_branch|description|homepage)))?"
    r"|(commits\.[^.]+|(workflow_run\.|merge_group\.)?head_commit)(\.(message|(author|committer)\.(name|email)))?"
    r"|commits|pages\.[^.]+\.(page_name|title)|changes\.(title|body)\.from"
    r"|workflow_run\.(head_branch|display_title|head_repository\.description|pull_requests\.[^.]+\.head\.ref)"
    r"|check_(run\.check_)?suite\.head_branch"
    r"))?)?"
)
_CHANGED_FILES = re.compile(r"steps\.[\w-]+\.outputs\.(all_)?(changed|modified|added)(_and_modified)?_files")
_INPUT = re.compile(r"(?:github\.event\.)?inputs\.([\w-]+)")


def pasted(text: str, env: Mapping[str, str]) -> Iterator[tuple[str, int]]:
    """Each context whose value can end up in the text, with its offset. One that is only tested cannot."""
    for expression in _EXPRESSION.finditer(text):
        source = _INDEX.sub(lambda index: f".{index[1] or '*'}", expression[1].lower())
        source = _MEMBER.sub(lambda group: " || ".join(f"{x.strip()}{group[2]}" for x in group[1].split("||")), source)
        for before, name, after in _CONTEXT.findall(_PREDICATE.sub("", _STRING.sub("''", source))):
            if before or after:
                continue
            name = re.sub(r"^(gitea|forgejo|forge)\.", "github.", name)
            if name.startswith("env."):
                yield from ((origin, expression.start()) for origin, _ in pasted(env.get(name[4:], ""), {}))
            else:
                yield name, expression.start()


def is_untrusted(context: str) -> bool:
    """Whether someone without write access chooses its text."""
    return bool(_UNTRUSTED.fullmatch(context) or _CHANGED_FILES.fullmatch(context))


def input_name(context: str) -> str | None:
    match = _INPUT.fullmatch(context)
    return match[1] if match else None
