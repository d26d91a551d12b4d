# Stamp for GitHub: add the `stamp` label to a pull request, and a bot approves it if policy allows.
#
# Create an environment named `stamp` that only the default branch may use, so that no other branch's workflow can
# read these:
#   RG_STAMP_APP_KEY (secret)           the private key of a GitHub App, which gives the approvals
#   STAMPFN_ANTHROPIC_API_KEY (secret)  stamp's model key; roster mode can do without
# And set these variables:
#   RG_STAMP_APP_ID                     the App's id. Its permissions are in docs/stamp-forges.md
#   RG_SOURCE                           where ReleaseGuard comes from: git+https://HOST/PATH.git@COMMIT, or an absolute path
name: Stamp

on:
  # Both events run the default branch's copy of this file. No step may check out the request.
  pull_request_target:
    types: [opened, reopened, ready_for_review, synchronize, labeled, edited, converted_to_draft]
  issue_comment:
    types: [created, edited]

permissions: {}

jobs:
  # Every push runs it, labelled or not: an approval may have to be withdrawn.
  stamp:
    if: >-
      (github.event.pull_request.state == 'open' || (github.event.issue.pull_request && github.event.issue.state == 'open'
      && github.event.sender.type != 'Bot' && contains(github.event.issue.labels.*.name, 'stamp')))
    runs-on: ubuntu-latest  # It needs git, and Python 3.11 or newer.
    timeout-minutes: 30
    environment: stamp
    # A waiting run is replaced by the next in its group, so each kind of event has a group of its own.
    concurrency: >-
      stamp-${{ github.event.pull_request.number || github.event.issue.number }}-${{ github.event.action }}-${{ github.event.label.name == 'stamp' || github.event.changes.base != null }}
    steps:
      # In an environment of its own, and never from the checkout: a change must not supply its own judge.
      - name: Install ReleaseGuard
        env:
          RG_SOURCE: ${{ secrets.RG_SOURCE || vars.RG_SOURCE }}
        run: |
          case "$RG_SOURCE" in
            git+http://* | git+https://* | git+ssh://*) ;;
            /*) case "$(realpath -m "$RG_SOURCE")/" in "$(realpath "$GITHUB_WORKSPACE")"/*)
              echo "RG_SOURCE is inside the checkout, where a change could alter it." >&2; exit 2 ;; esac ;;
            *) echo "Set RG_SOURCE to git+https://HOST/PATH.git@COMMIT, or to an absolute path." >&2; exit 2 ;;
          esac
          cd "$RUNNER_TEMP" && unset PYTHONPATH
          python3 -I -m venv --clear releaseguard
          releaseguard/bin/python -I -m pip install --quiet "$RG_SOURCE"

      - name: Sign in as the App
        id: app
        uses: actions/create-github-app-token@v2
        with:
          app-id: ${{ vars.RG_STAMP_APP_ID }}
          private-key: ${{ secrets.RG_STAMP_APP_KEY }}

      - name: Stamp
        env:
          GITHUB_TOKEN: ${{ steps.app.outputs.token }}
          STAMPFN_ANTHROPIC_API_KEY: ${{ secrets.STAMPFN_ANTHROPIC_API_KEY }}
          RG_STAMP_TARGETS: ${{ github.event.repository.default_branch }}  # Add only protected branches.
          # A comment, an edit or another label can only take an approval away.
          WHEN: >-
            ${{ (contains(fromJSON('["opened", "reopened", "ready_for_review", "synchronize"]'), github.event.action)
            || github.event.label.name == 'stamp' || github.event.changes.base) && 'if-labelled' || 'never' }}
        run: '"$RUNNER_TEMP/releaseguard/bin/analyzer" stamp --post --approve "$WHEN" --output-json "$RUNNER_TEMP/stamp.json"'

      - name: Keep the evidence
        if: ${{ always() }}
        uses: actions/upload-artifact@v6
        continue-on-error: true
        with:
          name: stamp-evidence
          path: ${{ runner.temp }}/stamp.json
          retention-days: 30
