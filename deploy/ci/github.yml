# ReleaseGuard for GitHub: one comment on each pull request.
#
# Set these under Settings > Secrets and variables > Actions:
#   RG_SOURCE (variable)        where ReleaseGuard comes from: git+https://HOST/PATH.git@COMMIT, or an absolute path.
#                               Make it a secret if the URL holds a login
#   ANTHROPIC_API_KEY (secret)  optional; turns on the AI reviewer
name: ReleaseGuard

on:
  # This event runs the request's own copy of this file, and gives a fork a read-only token.
  # pull_request_target does neither, and is safe here for as long as no step checks out the request.
  pull_request:
    types: [opened, reopened, synchronize, edited, labeled, unlabeled]
  merge_group:

permissions:
  contents: read
  issues: read
  pull-requests: write
  statuses: write

concurrency: releaseguard-${{ github.event.pull_request.number || github.sha }}

jobs:
  review:
    if: github.event.pull_request.state != 'closed'  # Feedback labels often come after the merge.
    runs-on: ubuntu-latest  # It needs git, and Python 3.11 or newer.
    timeout-minutes: 15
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

      - name: Restore the index
        uses: actions/cache/restore@v5
        continue-on-error: true
        with:
          path: ${{ runner.temp }}/releaseguard-index
          key: releaseguard-index-newest
          restore-keys: releaseguard-index-

      # There is no checkout: ReleaseGuard fetches the commits itself, and only reads them.
      - name: Analyse
        id: releaseguard
        env:
          GITHUB_TOKEN: ${{ github.token }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          RG_INDEX: ${{ runner.temp }}/releaseguard-index
          RG_REPORT_PATH: ${{ runner.temp }}/releaseguard-report.json
        run: '"$RUNNER_TEMP/releaseguard/bin/analyzer" analyze --post'

      - name: Keep the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        continue-on-error: true
        with:
          name: releaseguard-report
          path: ${{ runner.temp }}/releaseguard-report.json
          if-no-files-found: ignore
