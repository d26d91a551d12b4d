import pytest

from tests.support.forges.gitlab import GitLabStandIn
from tests.support.forges.standin import route
from tests.support.in_process import analyzer
from tests.support.merged import project_url
from tests.support.model_server import KEY, ModelServer


def doctor(folder, *arguments, env=None):
    """The exit status, and each check's lines."""
    done = analyzer("doctor", *arguments, cwd=folder, env=env)
    lines = done.stdout.replace("\n" + " " * 15, " ").splitlines()
    return done.returncode, {line.split()[1]: " ".join(line.split()) for line in lines}


@pytest.fixture
def project(repo):
    repo.commit({"app.py": "private = 1\n"})
    return repo


def test_nothing_set_up_is_healthy_and_leaves_no_trace(project):
    before = sorted(project.path.rglob("*"))
    status, checks = doctor(project.path)
    assert status == 0
    assert [line.split()[0] for line in checks.values()] == ["ok", "ok", "ok", "skipped", "skipped"]
    assert all(runner in checks["Index"] for runner in ("pytest", "Vitest", "go test"))
    assert sorted(project.path.rglob("*")) == before


def test_outside_a_repository_the_problem_is_told_once(tmp_path):
    status, checks = doctor(tmp_path)
    assert status == 2 and sum("not in a git repository" in line for line in checks.values()) == 1


def test_a_shallow_clone_and_an_unwritable_index(project, tmp_path):
    project.commit({"app.py": ""})
    project.git("clone", "-q", "--depth=1", project.path.as_uri(), tmp_path / "shallow")
    status, checks = doctor(tmp_path / "shallow", env={"RG_INDEX": str(project.path / "app.py/index")})
    assert status == 0 and "--unshallow" in checks["Clone"] and "Set RG_INDEX" in checks["Index"]


def test_a_config_that_is_unmerged_broken_or_broken_on_the_default_branch(project):
    project.write({".releaseguard.yml": "fail_on: hold\n"})
    assert "Merge it" in doctor(project.path)[1]["Config"]
    project.commit({".releaseguard.yml": "fail_no: hold\n"})
    status, checks = doctor(project.path)
    assert status == 2 and "line 1" in checks["Config"]
    project.write({".releaseguard.yml": "fail_on: hold\n"})
    assert "at least REVIEW" in doctor(project.path)[1]["Config"]


def test_a_damaged_test_map(project):
    project.write({f".git/releaseguard/test-map-{project.sha()}-L3.sqlite": "rubbish" * 100})
    status, checks = doctor(project.path)
    assert status == 2 and "is damaged" in checks["Index"] and "analyzer record" in checks["Index"]


def test_token_rights(host, project):
    project.git("remote", "add", "origin", host.clone_url)
    host.open({}, {"notes.md": "Hello\n"})
    status, checks = doctor(project.path, env=host.env())
    assert status == 0 and checks["Token"].startswith("ok Token The token of `bot` reads")
    status, checks = doctor(project.path, env=host.env("eve"))
    assert status == 3 and "may not write there. Fix: Give it" in checks["Token"]


def test_a_missing_or_wrong_token(github, project):
    flags = ("--project", project_url(github))
    status, checks = doctor(project.path, *flags, env={"GITHUB_API_BASE": github.api})
    assert status == 0 and "Set GITHUB_TOKEN" in checks["Token"] and github.calls == []
    status, checks = doctor(project.path, *flags, env=github.env() | {"GITHUB_TOKEN": "expired-one"})
    assert status == 3 and "replace it" in checks["Token"] and "expired-one" not in checks["Token"]


class ScopedGitLab(GitLabStandIn):
    scope = ""

    @route("GET", "/personal_access_tokens/self")
    def _token(self, call):
        return {"scopes": [self.scope]}


@pytest.mark.parametrize(("scope", "status", "says"), [("api", 0, "may post"), ("read_api", 3, "only: read_api")])
def test_a_developers_token_also_needs_the_scope(project, tmp_path, scope, status, says):
    with ScopedGitLab(tmp_path / "gitlab") as gitlab:
        gitlab.scope = scope
        exit_status, checks = doctor(project.path, "--project", 42, env=gitlab.env())
    assert exit_status == status and says in checks["Token"] and gitlab.writes == []


def test_the_model_is_tried_without_the_projects_code(project):
    with ModelServer() as server:
        env = {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": KEY, "RG_AI_MODEL": "chosen-model"}
        status, checks = doctor(project.path, env=env)
        assert status == 0 and checks["Model"].startswith("ok")
        assert server.requests[0]["model"] == "chosen-model" and "private = 1" not in str(server.requests)
        status, checks = doctor(project.path, env=env | {"ANTHROPIC_API_KEY": "wrong"})
    assert status == 3 and "rejected the key" in checks["Model"]


def test_a_partial_clone_is_not_called_whole(project, tmp_path):
    project.commit({"app.py": "private = 2\n"})
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "-q", "--filter=tree:0", project.path.as_uri(), clone := tmp_path / "partial")
    status, checks = doctor(clone)
    assert status == 0
    assert (checks["Clone"].split()[0], "partial" in checks["Clone"]) == ("warning", True)
    indexed = analyzer("index", cwd=clone)
    assert "except for history" in indexed.stdout and "History: nothing new" not in indexed.stderr
