"""A quick check of only the functions that an edit can have broken, which clears most files.

`ty` takes seconds over large files and all that they import, so here it gets excerpts of them. An excerpt can show a
problem that its file does not have. So nothing is reported from here, and a file that is not cleared is checked whole.
"""

from collections.abc import Collection, Mapping

from agents.evidence import Evidence
from agents.rollout_risk.broken_code.introduced import Edit, identity, without_consequences
from agents.rollout_risk.broken_code.language import Kind
from agents.rollout_risk.broken_code.python.confirm import confirmed
from agents.rollout_risk.broken_code.python.focus import Focus, focus_of
from agents.rollout_risk.broken_code.python.problems import problems
from agents.rollout_risk.broken_code.python.project import Project, project_of, stem_of
from arbitration.paths import folder_of


def not_cleared(evidence: Evidence, edit: Edit, lost: Mapping[str, Collection[str]]) -> set[str]:
    """Return the files that may have a new problem. `lost` has those to check, with the altered names of each."""
    old, new = project_of(evidence, edit.before), project_of(evidence, edit.after)
    foci = {path: focus_of(old.source(path).text, new.source(path).text, names) for path, names in lost.items()}
    _pass_on_names(foci, new)
    found = without_consequences(list(problems(evidence, edit.after, foci, foci)))
    unparsed = {problem.path for problem in found if problem.kind is Kind.SYNTAX}
    found = [p for p in found if p.path not in unparsed and (not p.needs_mention or edit.mentions(p))]
    for problem in found:  # It is old if its file had it anywhere.
        foci[problem.path].names.add(problem.name.rpartition(".")[2])
    earlier = problems(evidence, edit.before, {problem.path for problem in found}, foci)
    known = {(problem.path, identity(problem)) for problem in earlier}
    fresh = [problem for problem in found if (problem.path, identity(problem)) not in known]
    return unparsed.union(problem.path for problem in confirmed(evidence, edit.before, edit.after, fresh))


def _pass_on_names(foci: Mapping[str, Focus], project: Project) -> None:
    """Give each file the changed names of those that it imports."""
    offered = {stem_of(path): focus.offered(project.source(path).text) for path, focus in foci.items()}
    for path, imports in project.imports(foci).items():
        stems = {stem for name in imports if (stem := project.stem(name, path)) is not None}
        stems.update([*map(folder_of, stems)])  # An import may end in a name of its module.
        if names := {name for stem in stems for name in offered.get(stem, ())}:
            foci[path].take(project.source(path).text, names)
