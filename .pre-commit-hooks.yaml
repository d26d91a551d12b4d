- id: releaseguard
  name: ReleaseGuard
  description: Stops a commit whose staged changes would be held, such as one with a credential or data loss.
  entry: analyzer analyze --staged
  args: [--fail-on, hold]
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
