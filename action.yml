name: ReleaseGuard
description: Says how much care a pull request needs (HOLD, REVIEW or PROCEED) and why, in one comment.

inputs:
  token:
    description: "Needs `contents: read`, `issues: write`, `pull-requests: write` and `statuses: write`."
    default: ${{ github.token }}
  anthropic-api-key:
    description: Turns on the AI reviewer, which is sent the diff.
    default: ""
  fail-on:
    description: hold, review or never. By default, the policy's `fail_on`.
    default: ""
  sarif:
    description: SARIF files of other tools, one a line. Their results count on added lines.
    default: ""
  artifact:
    description: The name of the artifact that holds the JSON report. Empty uploads nothing.
    default: releaseguard-report

outputs:
  decision:
    description: HOLD, REVIEW or PROCEED.
    value: ${{ steps.analyse.outputs.decision }}
  risk-level:
    description: The risk score's level. Empty if there is no score.
    value: ${{ steps.analyse.outputs.risk-level }}
  risk-score:
    description: 1 to 5. Empty if there is no score.
    value: ${{ steps.analyse.outputs.risk-score }}
  accepted:
    description: "`true` if someone accepted the risk, with the label `releaseguard:accepted` or by approving a REVIEW."
    value: ${{ steps.analyse.outputs.accepted }}
  blocked:
    description: "`true` if the verdict reached `fail-on` and was not accepted."
    value: ${{ steps.analyse.outputs.blocked }}
  report:
    description: The path of the JSON report.
    value: ${{ runner.temp }}/releaseguard-report.json

runs:
  using: composite
  steps:
    - name: Install ReleaseGuard
      shell: bash
      run: |
        case "$(realpath "$GITHUB_ACTION_PATH")/" in "$(realpath "$GITHUB_WORKSPACE")"/*)
          echo "The action is inside the checkout, where a change could alter it. Use OWNER/NAME@COMMIT." >&2; exit 2 ;;
        esac
        export RG_SOURCE=$GITHUB_ACTION_PATH RG_HOME=$RUNNER_TEMP/releaseguard RG_CHECKOUT=$GITHUB_WORKSPACE
        sh "$GITHUB_ACTION_PATH/deploy/install.sh"

    - name: Restore the index
      uses: actions/cache/restore@v5
      continue-on-error: true
      with:
        path: ${{ runner.temp }}/releaseguard-index
        key: releaseguard-index-newest
        restore-keys: releaseguard-index-

    - name: Analyse
      id: analyse
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        ANTHROPIC_API_KEY: ${{ inputs.anthropic-api-key || env.ANTHROPIC_API_KEY }}
        RG_INDEX: ${{ runner.temp }}/releaseguard-index
        RG_REPORT_PATH: ${{ runner.temp }}/releaseguard-report.json
        FAIL_ON: ${{ inputs.fail-on }}
        SARIF: ${{ inputs.sarif }}
      run: |
        set --
        while read -r file; do [ -z "$file" ] || set -- "$@" --sarif "$file"; done <<< "$SARIF"
        "$RUNNER_TEMP/releaseguard/bin/analyzer" analyze --post ${FAIL_ON:+--fail-on "$FAIL_ON"} "$@"

    - name: Keep the report
      if: ${{ !cancelled() && inputs.artifact != '' }}
      uses: actions/upload-artifact@v6
      continue-on-error: true
      with:
        name: ${{ inputs.artifact }}
        path: ${{ runner.temp }}/releaseguard-report.json
        if-no-files-found: ignore
