# Stamp for Gitea and Forgejo: add the `stamp` label to a pull request, and a bot approves it if policy allows.
#
# Set these under Settings > Actions:
#   RG_SOURCE (variable)                where ReleaseGuard comes from: git+https://HOST/PATH.git@COMMIT, or an absolute path
#   RG_STAMP_TOKEN (secret)             of an account that only stamp uses: write:issue, write:repository and read:user
#   STAMPFN_ANTHROPIC_API_KEY (secret)  stamp's model key; roster mode can do without
# Anyone who can push a branch can add a workflow that reads them, and so approve as stamp. `analyzer serve` avoids that.
name: Stamp

on:
  # Neither event runs the request's copy of this file. No step may check out the request.
  pull_request_target:
    types: [opened, reopened, synchronize, labeled, edited]
  issue_comment:
    types: [created, edited]

jobs:
  # Every push runs it, labelled or not: an approval may have to be withdrawn.
  stamp:
    # Not for stamp's own comment, or a run that fails would start the next.
    if: >-
      github.event_name != 'issue_comment' || (github.event.issue.pull_request
      && contains(github.event.issue.labels.*.name, 'stamp') && !contains(github.event.comment.body, '<!-- releaseguard'))
    runs-on: ubuntu-latest  # It needs git, and Python 3.11 or newer.
    timeout-minutes: 30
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

      - name: Stamp
        env:
          RG_FORGE: gitea
          GITEA_TOKEN: ${{ secrets.RG_STAMP_TOKEN }}
          STAMPFN_ANTHROPIC_API_KEY: ${{ secrets.STAMPFN_ANTHROPIC_API_KEY }}
          RG_STAMP_TARGETS: ${{ github.event.repository.default_branch }}  # Add only protected branches.
          # A comment can only take an approval away.
          WHEN: ${{ github.event_name == 'issue_comment' && 'never' || 'if-labelled' }}
        run: '"$RUNNER_TEMP/releaseguard/bin/analyzer" stamp --post --approve "$WHEN" --output-json "$RUNNER_TEMP/stamp.json"'

      - name: Keep the evidence
        if: ${{ always() }}
        uses: actions/upload-artifact@v3-node20  # Later versions refuse any host but GitHub.
        continue-on-error: true
        with:
          name: stamp-evidence
          path: ${{ runner.temp }}/stamp.json
          retention-days: 30
