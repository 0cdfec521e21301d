import json
import stat
from datetime import datetime

from tests.support.scratch import until
from towpath.git.repository import Repository
from towpath.supervisor import channel

TASK_FIELDS = (
    "id title status reason detail remedy priority tier generation phase attempts evidence commit pr teardown"
)
USAGE_FIELDS = (
    "task role tier agent model seconds input_tokens cache_read_tokens cache_write_tokens output_tokens usd "
    "usage_missing"
)


def test_with_every_slot_held_by_a_hanging_agent_commands_answer_and_a_free_slot_is_refilled(repo):
    repo.agent(
        'touch "$TOWPATH_TASK.txt" "$OUT/up-$TOWPATH_TASK"; case $TOWPATH_TASK in hang*) await go; esac'
    )
    supervisor = repo.start("run", repo.plan("hang1", "hang2", "a", "b"), "--slots", 2)
    repo.await_file("up-hang1")
    repo.await_file("up-hang2")

    repo.towpath("add", "--text", "Urgent", "--id", "c", "--check", "test -f c.txt")
    repo.towpath("prioritize", "c", 5)
    status = repo.json("status")
    assert (status["slots"], status["supervisor"]) == ({"total": 2, "busy": 2}, {"pid": supervisor.pid})
    assert "no-slot" in repo.towpath("why", "c").stdout
    repo.towpath("cancel", "hang1")

    until(lambda: list(repo.states().values()).count("done") == 3)
    assert [task for task, *_ in repo.starts()[2:]] == ["c", "a", "b"]
    assert repo.states()["hang2"] == "running working"
    repo.towpath("skip", "hang2")
    repo.finish(supervisor, 1)
    assert "hang1.txt" in repo.towpath("diff", "hang1").stdout
    assert repo.job_processes() == []


def test_a_pause_stops_only_new_attempts_even_after_the_socket_was_cleaned_away(repo):
    repo.agent('touch "$TOWPATH_TASK.txt" "$OUT/up"; await go', "slots = 1")
    supervisor = repo.start("run", repo.plan("a", "b"))
    repo.await_file("up")
    socket = channel.socket_path(Repository(repo.root))
    assert stat.S_IMODE(socket.stat().st_mode) == 0o600
    socket.unlink()

    repo.towpath("pause")
    repo.release("go")

    repo.finish(supervisor, 4)
    assert repo.states() == {"a": "done", "b": "ready paused"}
    repo.towpath("resume")
    repo.towpath("run")


def test_an_agent_may_look_and_may_not_steer(repo):
    repo.agent(
        'for command in "approve gate" "add --text More" stop run status checkpoint; do\n'
        '    towpath $command > /dev/null; echo "$command: $?" >> codes\n'
        "done"
    )

    repo.towpath("run", repo.plan("a", {"id": "gate", "approval": True}), code=4)

    codes = [line.rpartition(" ")[2] for line in repo.show("codes").splitlines()]
    assert codes == ["2", "2", "2", "2", "0", "0"]
    assert repo.states() == {"a": "done", "gate": "blocked approval"}


def test_exit_codes_and_documents_as_a_person_sees_a_plan_through(repo):
    repo.agent(
        'if [ "$TOWPATH_TASK" = ask ] && ! grep -q Blue "$OUT/prompt-$TOWPATH_ATTEMPT"; then\n'
        "    echo '::towpath blocked Which colour?'; exit\n"
        'fi; echo "at $TOWPATH_PLAN $TOWPATH_GENERATION $TOWPATH_PORT"; touch "$TOWPATH_TASK.txt"',
        "[limits]\nfixes = 0\nescalations = 0",
    )
    bad = {"id": "bad", "check": "echo too bad; false"}
    plan = repo.plan("a", "ask", bad, {"id": "next", "after": ["bad"], "approval": True})

    described = repo.json("plan", plan)
    status = repo.json("run", plan, code=1)

    assert described.keys() >= {"name", "kind", "warnings", "tasks"}
    assert described["tasks"][3].keys() >= {"id", "title", "group", "done", "after", "after_groups"}
    assert status.keys() >= {"supervisor", "paused", "slots", "counts", "plans", "batches", "tasks"}
    assert all(task.keys() >= set(TASK_FIELDS.split()) for task in status["tasks"])
    assert [(task["id"], task["status"], task["reason"]) for task in status["tasks"]] == [
        ("p/a", "done", None),
        ("p/ask", "blocked", "agent-blocked"),
        ("p/bad", "failed", "check-failed"),
        ("p/next", "blocked", "dependency-failed"),
    ]
    why = repo.json("why", "ask")
    assert "Which colour?" in why["detail"]
    assert "towpath retry" in why["remedy"]
    events = [json.loads(line) for line in repo.towpath("events", "--json").stdout.splitlines()]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert all(datetime.fromisoformat(event["at"]).tzinfo and "task" in event for event in events)
    assert {event["type"] for event in events} >= {"status", "spawned", "exited", "slot-released", "landed"}
    assert all(event in events for event in why["story"])
    usage = repo.json("stats")["attempts"][0]
    assert usage.keys() >= set(USAGE_FIELDS.split())
    assert usage["usd"] is None
    assert usage["usage_missing"]
    logs = repo.towpath("logs", "bad").stdout
    assert "at p 0 " in logs
    assert "too bad" in logs

    assert repo.towpath("retry", "nobody", code=2).stdout == ""
    repo.project.skip("bad")
    repo.towpath("retry", "ask", "--note", "Blue")
    repo.towpath("run", code=4)
    repo.towpath("-C", repo.root, "approve", "p/next", cwd=repo.home)
    assert repo.json("run")["counts"]["done"] == 3


def test_idle_sleep_is_held_off_while_jobs_run_and_let_go_however_the_supervisor_ends(repo):
    for name in ("systemd-inhibit", "caffeinate"):
        repo.script(name, 'touch "$OUT/awake"; cat; touch "$OUT/may-sleep"')
    repo.agent('touch "$OUT/up"; await go')
    supervisor = repo.start("run", repo.plan("a"))
    repo.await_file("awake")
    repo.await_file("up")
    assert not (repo.out / "may-sleep").exists()

    repo.kill(supervisor)

    repo.await_file("may-sleep")


def test_a_changed_config_is_taken_up_and_a_bad_one_is_not(repo):
    script = 'touch "$TOWPATH_TASK.txt"; await go'
    repo.agent(script, "slots = 1")
    supervisor = repo.start("run", repo.plan("a", "b"))
    until(repo.starts)
    config, draft = repo.root / "towpath.toml", repo.folder / "draft.toml"
    good = config.read_text()

    draft.write_text("slots = 'many'\n")
    draft.replace(config)
    assert "towpath.toml:1" in until(lambda: repo.events("warning"))[0]["detail"]
    assert repo.states()["b"] == "ready no-slot"
    draft.write_text(good.replace("slots = 1", "slots = 2"))
    draft.replace(config)
    until(lambda: repo.starts("b"))

    repo.release("go")
    repo.finish(supervisor)
