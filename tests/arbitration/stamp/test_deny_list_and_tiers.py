import pytest
from hypothesis import given
from hypothesis import strategies as st

from arbitration.change import FileStatus
from arbitration.paths import sensitive_categories
from arbitration.stamp.case import ChangedFile, Grant, StampCase
from arbitration.stamp.harmless import why_not_harmless
from arbitration.stamp.judgement import judge
from arbitration.stamp.policy import StampPolicy

DENIED = {
    "auth": "ui/useOAuthFlow.ts idp/SAMLResponse.cs net/oauth2client.go ui/SignInButton.tsx ui/signups/a.ts "
    "api/unauthorized.py api/Authorisation.kt ui/2FAPrompt.vue core/permissions.py docs/passwords.md "
    "tests/test_login.py ui/MFAs.ts lib/aUtH.py db/session_tokens.py auth0/client.js ui/Reauthenticate.tsx "
    "api/[...nextauth].ts net/authheader.go app/sessions_controller.rb web/SecurityConfig.java idp/okta.py "
    "lib/session_store.py web/SessionManager.ts app/middleware/session.py sessions/backends.py lib/verify_token.py "
    "lib/TokenValidator.java core/security.py app/policies/post_policy.rb lib/user_roles.py ui/ReCaptcha.tsx",
    "crypto_secrets": "ops/clientSecrets.json lib/encryption.rb lib/Decryptor.java web/.env.local prod.env .envrc "
    "ops/server.key ops/ca.pem.bak ui/APIKeys.tsx lib/privatekey.go ops/certs/a.txt api/keys.py home/id_rsa "
    "lib/openssl.c lib/aes_gcm.rs ops/serviceAccountKey.json hooks/verify_signature.py "
    "hooks/webhook_signature.py lib/presigned_url.go lib/ed25519.c etc/sshd_config .aws/config",
    "migrations": "app/datamigrations/a.py jobs/BackfillOrders.java db/V12__a.sql ops/schemaChanges.md db/1_a.up.sql "
    "db/migrationrunner.go drizzle/0001_a.sql",
    "infra_cicd": ".gitea/workflows/a.yml .circleci/config.yml Jenkinsfile ops/prod.tfvars docker-compose.dev.yml "
    "ops/K8sClient.go ops/IAMRoles.ts api.Dockerfile ops/deploy-prod.sh .github/pr-deploy/a.txt "
    "infra/cdk/app.ts ops/main.tofu ci/build.sh docker/entrypoint.sh renovate.json "
    "net/firewall.py ops/seccomp.json .ebextensions/a.config",
    "billing": "ui/InvoicesTable.tsx lib/invoicing.py lib/StripeWebhook.php ui/pricing2.css lib/prepayments.go "
    "shop/chargebacks.py ui/ApplePayButton.tsx",
    "public_api": "spec/openapi3.json spec/OpenAPISpec.ts web/swagger-ui.js lib/publicApi.ts lib/api_schemas.py",
    "deps_toolchain": "uv.lock a/Gemfile.lock npm-shrinkwrap.json requirements-dev.in requirements/base.txt "
    "lib/Makefile.am .tool-versions .npmrc .gitmodules tests/app/package-lock.json",
    "agent_instructions": "AGENTS.md api/CLAUDE.local.md .claude/settings.json .mcp.json .cursorrules a/b.mdc "
    ".github/instructions/a.instructions.md .github/copilot-instructions.md .clinerules/a.md skills/a/SKILL.md",
    "stamp_policy": ".releaseguard.yml .stamp/policy.yml .stamphog/review-guidance.md a/owners.yaml a/product.yaml "
    "docs/CODEOWNERS tools/pr-approval-agent/gates.py .mailmap",
}
NEAR_MISSES = (
    "blog/author.py ui/keyboard.ts blog/authoring/tools.py geo/authority.py ui/DialogInput.tsx lib/logInfo.ts "
    "shop/catalogIndex.ts hr/secretary.py events/concert.py lib/uncertain.py web/helmet.ts ui/zebra_stripes.css "
    "law/immigration.py geo/miami.py fab/wafer.py ui/hotkeys.ts db/primary_key.py lib/signal.py ui/designing.ts "
    "lib/cryptic.py lib/typescript.ts ui/permissive.ts lib/processor.py web/public/api.js ui/app.environment.ts "
    "blog/coauthor.py birds/migratory.py lib/session.py lib/signature.py replay/session_recording.py db/session.py "
    "agents/planner.py db/cursor.py docs/agents-and-tools.md lint/rules/a.py mcp/server.py "
    "lexer/tokens.py theme/design_tokens.ts aria/roles.ts git/checkout.go SECURITY.md maps/corsica.py ui/separator.tsx"
)


def case(*files, policy=None, **facts):
    changed = tuple(ChangedFile(file, lines=2) if isinstance(file, str) else file for file in files)
    return StampCase(policy=StampPolicy.model_validate(policy or {}), files=changed, **facts)


def kind(*files, **facts):
    return judge(case(*files, **facts)).classification


def size_gate(*files, **facts):
    return next(gate for gate in judge(case(*files, **facts)).gates if gate.gate == "size")


@pytest.mark.parametrize("category", DENIED)
def test_denial_sees_through_spelling(category):
    assert [path for path in DENIED[category].split() if category not in sensitive_categories(path)] == []


def test_near_misses_are_not_denied():
    assert {path: found for path in NEAR_MISSES.split() if (found := sensitive_categories(path))} == {}


@given(
    st.sampled_from(["auth", "login", "secret", "billing", "payment", "migration", "terraform", "invoice"]),
    st.sampled_from(
        [
            "{}",
            "user_{}",
            "use{T}Form",
            "{T}s",
            "{}2",
            "{}client",
            "user{}",
            "{U}_V2",
            "v2{}",
            "{}s/index",
            "my-{}.test",
        ]
    ),
    st.sampled_from(["", "docs/", "tests/", "examples/", "vendor/"]),
)
def test_no_spelling_or_folder_hides_a_sensitive_word(word, shape, folder):
    assert kind(f"{folder}{shape.format(word, T=word.title(), U=word.upper())}.py").tier == "T2-never"


@pytest.mark.parametrize(("old", "new"), [("auth/check.py", "lib/check.py"), ("lib/check.py", "auth/check.py")])
def test_both_sides_of_a_rename_count(old, new):
    assert kind(ChangedFile(new, FileStatus.RENAMED, old)).denied == {"auth": ["auth/check.py"]}


def test_an_exemption_is_for_one_category_and_one_folder():
    policy = {"deny": {"auth": {"exempt_path_prefixes": ["connectors"]}}}
    files = ("connectors/oauth.py", "connectors/stripe.py", "connectors_v2/oauth.py")
    assert kind(*files, policy=policy).denied == {"auth": [files[2]], "billing": [files[1]]}


def test_policy_adds_categories_and_keeps_the_built_in_ones():
    policy = {"deny": {"ledger": {"match": {"any": ["ledger"], "paths": ["^core/money/"]}}, "auth": {}}}
    found = kind("ui/LedgersView.tsx", "core/money/a.py", "ui/pledger.py", "login.py", policy=policy).denied
    assert found == {"auth": ["login.py"], "ledger": ["core/money/a.py", "ui/LedgersView.tsx"]}


@pytest.mark.parametrize("pattern", ["./ledger/", "^./ledger/", r"^\./ledger/", "./ledger"])
def test_a_denied_path_may_start_with_a_dot_and_a_slash(pattern):
    policy = {"deny": {"books": {"match": {"paths": [pattern]}, "exempt_paths": ["./ledger/b.py"]}}}
    assert kind("ledger/a.py", "ledger/b.py", "shop/a.py", policy=policy).denied == {"books": ["ledger/a.py"]}


def test_so_may_risky_and_allowed_paths():
    policy = {"risky_paths": ["./core/"], "allow": {"path_patterns": ["./notes/", "./TODO"]}}
    assert kind("core/a.py", "web/core/a.py", policy=policy).risky_paths == ("core/a.py",)
    paths = ("notes/a.txt", "TODO", "TODO.txt", "web/notes/a.txt", "web/TODO")
    assert [kind(path, policy=policy).tier[:2] for path in paths] == ["T0", "T0", "T0", "T1", "T1"]


def test_an_approval_does_not_survive_new_licence_terms():
    assert "licence" in why_not_harmless([ChangedFile("LICENSE.md")], StampPolicy())


def test_a_title_flags_and_never_denies():
    found = kind("ui/button.ts", title="fix(ui): move the Login button")
    assert (found.tier, found.title_flags, found.commit_type) == ("T1-agent", ("auth",), "fix")
    assert kind("ui/login.ts", title="Fix login").title_flags == ()
    assert kind("c/a.py", title="Fix login", policy={"deny": {"auth": {"exempt_paths": "/c/"}}}).title_flags == ()


@pytest.mark.parametrize(
    ("file", "tier"),
    [
        *((path, "T0") for path in ("README", "docs/a.md", "docs/a.txt", "ui/logo.png", "tests/helper.py")),
        *((path, "T1") for path in (".gitignore", "config/a.yaml", "docs/a.json", "plans.csv", "robots.txt")),
        (ChangedFile("tests/test_a.py", lines=2, removed=1), "T1"),
        *((path, "T1") for path in ("docs/conf.py", "docs/build", "docs/a.html", "generated/a.ts", "README.sh")),
        *((path, "T1") for path in ("CMakeLists.txt", "tsconfig.app.json", "app/fixtures/load.py")),
        (ChangedFile("docs/a.md", FileStatus.ADDED), "T1"),
        (ChangedFile("notes.txt", old_mode=0o100644, new_mode=0o100755), "T1"),
        (ChangedFile("tests/cart.py", FileStatus.RENAMED, "shop/cart.py"), "T1"),
    ],
)
def test_tier(file, tier):
    assert kind(file).tier.startswith(tier)


def test_no_allow_list_makes_code_t0():
    policy = {"allow": {"path_patterns": ["lib/"], "extensions_only": [".py"]}}
    assert kind("lib/a.py", policy=policy).tier == "T1-agent"


@pytest.mark.parametrize(
    ("lines", "folders", "sub_tier"),
    [
        (20, "a", "T1a-trivial"),
        (21, "a", "T1b-small"),
        (1, "ab", "T1b-small"),
        (101, "a", "T1c-medium"),
        (301, "a", "T1d-complex"),
        (1, "abc", "T1d-complex"),
    ],
)
def test_sub_tier(lines, folders, sub_tier):
    assert kind(*(ChangedFile(f"{folder}/x.py", lines=lines) for folder in folders)).sub_tier == sub_tier


def test_the_size_ceiling_and_its_exemptions():
    exempt = ("a.md", "docs/a.json", "a.snap", "a.svg", "tests/a.py", "a_test.go", "generated/a.ts", "yarn.lock")
    assert size_gate(ChangedFile("a.py", lines=800), *(ChangedFile(path, lines=999) for path in exempt)).passed
    for path in ("a.py", "docs/a.py", "generated/a.py", "pnpm-lock.yaml", "CMakeLists.txt"):
        assert not size_gate(ChangedFile(path, lines=801)).passed
    assert size_gate(*(f"{n}.py" for n in range(30))).passed
    assert not size_gate(*(f"{n}.py" for n in range(31))).passed


def test_the_lines_that_tests_lose_count():
    assert size_gate(ChangedFile("tests/a.py", lines=5000, removed=800), ChangedFile("a.snap", removed=900)).passed
    assert not size_gate(ChangedFile("tests/a.py", FileStatus.DELETED, lines=801, removed=801)).passed
    assert not size_gate(ChangedFile("LabTest.java", lines=801, is_product=True)).passed


def test_a_grant_budgets_only_its_own_folder():
    def passes(inside, outside):
        files = (*(f"ui/{n}.ts" for n in range(inside)), *(f"ui2/{n}.ts" for n in range(outside)))
        return size_gate(*files, grants=(Grant("ui", max_files=40),)).passed

    assert [passes(40, 10), passes(41, 0), passes(1, 31), passes(40, 11)] == [True, False, False, False]


def test_only_prose_and_pictures_are_harmless():
    def is_harmless(file):
        return why_not_harmless(case(file).files, StampPolicy()) is None

    assert all(map(is_harmless, ("README.md", "pkg/CHANGELOG", "docs/guide.rst", "docs/shot.png")))
    harmful = "yarn.lock docs/conf.py readme.py docs/auth.md tests/test_a.py CLAUDE.md docs/a.mdx app/prompt.md a.svg"
    assert list(filter(is_harmless, harmful.split())) == []
    assert not is_harmless(ChangedFile("docs/a.md", FileStatus.RENAMED, "app.py"))
    assert not is_harmless(ChangedFile("docs/a.md", new_mode=0o120000))
