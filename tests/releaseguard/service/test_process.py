from tests.support.service import eventually


def test_a_killed_worker_is_taken_over(serve, github, database_env):
    env = github.env() | database_env | {"RG_TAKEOVER_SEC": "6"}
    number, first = github.open({}, {"a.py": "x = 1\n"}), serve(env)
    first.announce(github, number)
    eventually(lambda: github.statuses(github.head(number)))
    first.kill()
    second = serve(env)
    second.settle()
    assert github.statuses(github.head(number))[-1].state == "success", second.logs()
    assert len(github.comments(number)) == 1
    second.process.terminate()
    assert second.process.wait() == 0
