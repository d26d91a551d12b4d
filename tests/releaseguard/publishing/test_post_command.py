"""`analyze --pr N --post`, as a user runs it."""

import json

from tests.support.command import analyzer

BASE = {"db/migrations/001_users.sql": "CREATE TABLE users (id int, email text);\n"}
DROP = {"db/migrations/002_drop.sql": "ALTER TABLE users DROP COLUMN email;\n"}


def test_posts_a_comment_a_label_a_status_and_a_line_comment_with_no_checkout(host, tmp_path):
    number = host.open(BASE, DROP)
    arguments = ("analyze", "--pr", host.url(number), "--post", "--fail-on", "hold", "--format", "json")

    done = analyzer(*arguments, cwd=tmp_path, env=host.env())

    assert done.returncode == 1, done.stderr
    report = json.loads(done.stdout)
    assert report["change"]["head"] == report["request"]["head"] == host.head(number)
    [comment] = host.comments(number)
    assert comment.body.startswith("## 🔴 ReleaseGuard recommendation: HOLD\n")
    assert comment.body.split("\n\n")[-2].endswith("`releaseguard:false-positive` or `releaseguard:confirmed`.")
    assert host.labels(number) == [f"risk/{report['risk_assessment']['level']}"]
    assert [status.state for status in host.statuses(host.head(number))] == ["pending", "failure"]
    assert [comment.place for comment in host.line_comments(number)] == [("db/migrations/002_drop.sql", 1)]
