from agents.evidence.trees import Tree, open_repository


def test_paths_ending_follows_a_tree_as_folders_change_and_move(repo):
    def listed(suffix):
        return Tree(open_repository(str(repo.path)), repo.sha()).paths_ending((suffix,))

    repo.commit({"a/b/x.yml": "1", "a/b/y.py": "1", "a/d.yml/z.py": "1", "top.YML": "1"})
    assert listed(".yml") == ["a/b/x.yml", "top.YML"]
    assert listed(".py") == ["a/b/y.py", "a/d.yml/z.py"]

    repo.git("mv", "a/b", "c")
    (repo.path / "link.yml").symlink_to("top.YML")
    repo.commit({"a/new.yml": "1"})
    assert listed(".yml") == ["a/new.yml", "c/x.yml", "top.YML"]
    assert Tree(None, None).paths_ending((".yml",)) == []
