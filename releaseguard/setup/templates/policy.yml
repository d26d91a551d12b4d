# ReleaseGuard's policy. It is read from the target branch, so an edit takes effect once it is merged.
# Try one first with `analyzer analyze --config .releaseguard.yml`. Every setting is optional.
version: 1

## Fail the job and the commit status on this verdict or a worse one: hold, review or never.
## `analyzer backtest` shows how often that would have happened.
fail_on: hold

## An agent that runs out of time gives REVIEW.
# timeouts:
#   analyze_sec: 180

## The verdict that a signal gives.
# matrix:
#   med_risk: REVIEW

## Retune a rule that misfires. `analyzer feedback` shows which do, and `analyzer explain RULE` describes one.
# rollout_risk:
#   medium_files: 3
#   rules:
#     - rule: config-key-removed
#       paths: [config/flags/]
#       severity: "off"
#       reason: Flags are removed once they are fully rolled out.

# selective_test:
#   enabled: true

# ownership:
#   enabled: true
#   lookback_days: 180

## The reviewer runs only when it has a key. Paths under `withhold` are never sent to the model.
# ai_reviewer:
#   enabled: true
#   withhold: [legal/]

## Who may accept a risk, by the label or an approval. By default, any person with write access but the author.
# acceptance:
#   people: [your-login, your-org/your-team]
