def test_issues_become_merged_pull_requests_in_order(repo, forge):
    forge.attach(repo)
    repo.agent(config=forge.table(poll="100ms", merge="green"))
    first, second = forge.create_issue("First"), forge.create_issue("Second")

    status = repo.json("run", "--issues", f"{first}..{second}", "--pr", "--suite", "true")

    assert [(task["status"], task["teardown"]) for task in status["tasks"]] == [("done", "done")] * 2
    assert forge.files() >= {f"{first}.txt", f"{second}.txt"}
    assert set(forge.branches()) == {"main"}
