def test_a_target_deleted_before_the_first_attempt_costs_no_task_anything(repo, monkeypatch):
    project = repo.enter(monkeypatch).project
    repo.agent(config='[limits]\nbackoff = "1ms"')
    project.add(repo.plan("a"))
    repo.git("branch", "-D", "towpath/p")

    assert project.run().exit_code == 4
    assert repo.states() == {"a": "blocked target-dirty"}

    repo.git("branch", "towpath/p")
    assert project.run().exit_code == 0
