"""A reason names the true cause, and typing its remedy works."""

import os

from tests.support.scratch import WRITES_ITS_FILE


def test_an_input_that_appears_in_the_checkout_is_found_by_the_next_run(repo):
    repo.agent(f'cat data.csv >> "$OUT/seen"; {WRITES_ITS_FILE}')
    steps = [{"id": f"s{n}", "after": [f"s{n - 1}"] if n else []} for n in range(3)]
    repo.towpath("run", repo.plan(*steps, {"id": "reader", "inputs": ["data.csv"]}), code=4)
    blocks = [event for event in repo.events("status", "reader") if event["reason"] == "missing-input"]
    assert len(blocks) <= 2, "it is tried again before the run ends, and not after every landing"

    repo.commit({"data.csv": "1,2\n"})
    repo.towpath("run")

    assert (repo.out / "seen").read_text() == "1,2\n"
    assert "data.csv" not in repo.files()


def test_an_approval_does_not_outlive_an_edit(repo):
    repo.agent()
    repo.towpath("add", repo.plan({"id": "a", "approval": True}))
    repo.towpath("approve", "a")
    repo.towpath("add", repo.plan({"id": "a", "approval": True, "check": "true"}))

    assert repo.task("a").reason == "approval"


def test_an_agent_whose_interpreter_is_missing_costs_the_task_nothing(repo):
    repo.write(
        {"agent": "#!/no/such/shell\n", "towpath.toml": 'agent = "a"\n[agents.a]\ncommand = ["./agent"]\n'}
    )
    repo.towpath("run", repo.plan("a"), code=4)

    task = repo.task("a")
    assert (task.reason, task.attempts) == ("agent-missing", 0)
    assert "/no/such/shell" in task.detail


def test_an_agent_that_gives_up_is_quoted(repo):
    repo.agent("echo 'no API key' >&2; exit 1")
    repo.towpath("run", repo.plan("a", "b"), code=4)

    assert "no API key" in repo.task("a").detail


def test_the_agent_flag_wins_on_the_plans_own_tier_and_named_agents_stand_in_for_the_pool(repo):
    others = (
        '[agents.other]\ncommand = ["false"]\n[agents.able]\ncommand = ["touch", "x"]\ncapabilities = ["db"]'
    )
    repo.agent(config=f'[tiers]\nmid = {{ agent = "other" }}\n{others}')
    needs_db = {"id": "b", "agents": ["script", "able"], "requires": ["db"]}
    repo.towpath("run", repo.plan("a", needs_db), "--agent", "script")

    assert {event["task"]: event["agent"] for event in repo.events("spawned")} == {
        "p/a": "script",
        "p/b": "able",
    }


def test_a_state_folder_that_cannot_be_used_is_named_before_anything_starts(repo):
    repo.agent()
    repo.env["TOWPATH_HOME"] = str(repo.root / "README")

    assert "TOWPATH_HOME" in repo.towpath("run", repo.plan("a"), code=2).stderr


def test_a_reader_that_goes_away_changes_no_exit_code(repo):
    repo.agent()
    reader, writer = os.pipe()
    os.close(reader)
    repo.towpath("run", repo.plan("a"), stdout=writer, stderr=writer, code=0)
    os.close(writer)

    assert repo.landed() == ["a"]


def test_work_that_fails_alone_in_a_fan_out_never_lands_with_a_sibling(repo):
    commit_each = """for t in $TOWPATH_TASK; do
        echo $t >> $t.txt; git add $t.txt; git commit -qm "Do $t" -m "Towpath-Task: p/$t"
    done"""
    repo.agent(commit_each, settings="fan_out = true")
    checks = {"bad": "false", "good": "true", "leaning": "test -e good.txt"}
    repo.towpath(
        "run", repo.plan(*({"id": id, "group": "g", "check": c} for id, c in checks.items())), code=1
    )

    assert repo.files() == {"README", "good.txt", "leaning.txt"}


def test_a_batch_is_refused_a_plan_with_another_suite(repo):
    repo.agent()
    repo.towpath("add", repo.plan("a"), "--batch", "x", "--onto", "work", "--suite", "true")
    refused = repo.towpath(
        "add", repo.plan("b", name="q"), "--batch", "x", "--onto", "work", "--suite", "false", code=2
    )

    assert "another suite" in refused.stderr


def test_the_keys_of_a_runner_in_use_never_reach_a_local_job(repo):
    repo.agent(f'env > "$OUT/env"; {WRITES_ITS_FILE}', '[agents.cloud]\nkind = "cursor"')
    repo.env |= {"CURSOR_API_KEY": "towpaths-own", "TEMPORAL_API_KEY": "the-projects-own"}
    repo.towpath("run", repo.plan("a"))

    seen = (repo.out / "env").read_text()
    assert ("towpaths-own" in seen, "the-projects-own" in seen) == (False, True)
