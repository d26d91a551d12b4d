"""Which files the model may see. The diff, the tools and the guidance all ask here."""

from agents.evidence.secrets import is_env_file, is_secrets_path, redact_hunk
from arbitration.change import Change, FileChange, Hunk
from arbitration.globs import matches_any
from arbitration.paths import extension_of
from arbitration.text import split_lines

_KEY_EXTENSIONS = ("pem", "key", "p12", "pfx", "jks", "tfvars", "tfstate")


class Visibility:
    def __init__(self, change: Change, withhold: tuple[str, ...], send_untracked: bool = False) -> None:
        self._withhold = withhold
        self._untracked = set() if send_untracked else {file.path for file in change.files if file.untracked}
        # Renaming a file does not bring it into view, under either name.
        self._other_names: dict[str, list[str]] = {}
        for file in change.files:
            if file.old_path:
                self._other_names.setdefault(file.path, []).append(file.old_path)
                self._other_names.setdefault(file.old_path, []).append(file.path)

    def why_unnamed(self, path: str) -> str | None:
        """Why the model may not even learn of the file."""
        if any(matches_any(self._withhold, name) for name in self._names(path)):
            return "policy withholds it"
        return "it is untracked, and `RG_AI_SEND_UNTRACKED` is off" if path in self._untracked else None

    def why_unread(self, path: str) -> str | None:
        secret = any(
            is_secrets_path(name) or is_env_file(name) or extension_of(name) in _KEY_EXTENSIONS
            for name in self._names(path)
        )
        return self.why_unnamed(path) or ("it may hold secrets" if secret else None)

    def readable(self, change: Change) -> tuple[FileChange, ...]:
        return tuple(file for file in change.files if not self.why_unread(file.path))

    def _names(self, path: str) -> list[str]:
        return [path, *self._other_names.get(path, ())]


def redacted_lines(text: str, path: str) -> list[str]:
    """A whole file, redacted as its diff would be."""
    whole = Hunk(0, 1, tuple(f"+{line}" for line in split_lines(text)))
    return [line[1:] for line in redact_hunk(whole, path)]
