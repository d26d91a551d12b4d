# Optional: fills the cache that ReleaseGuard's pull-request workflow reads. It uses the same RG_SOURCE.
# To record which tests run which lines too, set the variables RG_TEST_SETUP (`pip install -e .`) and
# RG_TEST_COMMAND (`python -m pytest`).
name: ReleaseGuard index

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  index:
    runs-on: ubuntu-latest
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

      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false

      - name: Restore the index
        uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/releaseguard-index
          key: releaseguard-index-newest
          restore-keys: releaseguard-index-

      - name: Index and record
        env:
          RG_INDEX: ${{ runner.temp }}/releaseguard-index
          RG_TEST_SETUP: ${{ vars.RG_TEST_SETUP }}
          RG_TEST_COMMAND: ${{ vars.RG_TEST_COMMAND }}
        run: |
          analyzer=$RUNNER_TEMP/releaseguard/bin/analyzer
          "$analyzer" index
          if [ -n "$RG_TEST_COMMAND" ]; then
            python3 -m venv "$RUNNER_TEMP/project"
            export PATH="$RUNNER_TEMP/project/bin:$PATH"
            sh -ec "$RG_TEST_SETUP"
            "$analyzer" record -- sh -ec "$RG_TEST_COMMAND"
          fi

      - name: Save the index
        if: ${{ !cancelled() }}  # A failing test still leaves a good map.
        uses: actions/cache/save@v5
        with:
          path: ${{ runner.temp }}/releaseguard-index
          key: releaseguard-index-${{ github.run_id }}-${{ github.run_attempt }}
