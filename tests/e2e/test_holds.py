"""Trouble with an agent holds that agent, and costs no task anything."""

import time
from datetime import datetime

from tests.support.replay import replaying, twin
from tests.support.scratch import WRITES_ITS_FILE, until


def standing(status):
    return {(task["status"], task["reason"], task["attempts"]) for task in status["tasks"]}


def test_fifty_tasks_wait_out_a_usage_limit_behind_one_probe(repo):
    replaying(
        repo,
        '[ -e "$OUT/limit" ] || { await limit; limited "$(cat "$OUT/reset")"; }\nwork; succeed',
        'slots = 4\nlimits.backoff = "100ms"',
    )
    run = repo.start("run", repo.plan(*(f"t{n}" for n in range(50))), "--json")
    until(lambda: len(repo.events("spawned")) == len(repo.starts()) == 4, "the slots to fill")
    reset = int(time.time()) + 2
    (repo.out / "reset").write_text(str(reset))
    repo.release("limit")
    repo.finish(run)

    assert len(repo.landed()) == 50
    assert standing(repo.json("status")) == {("done", None, 1)}
    assert {tier for _, _, tier in repo.starts()} == {"mid"}
    later, holds = repo.events("spawned")[4:], repo.events("held")
    assert min(datetime.fromisoformat(event["at"]).timestamp() for event in later) >= reset
    # There is one hold, unless the machine is so slow that a report of the limit comes after the reset.
    probes = [event for event in later if event["seq"] < repo.events("released")[0]["seq"]]
    assert 1 <= len(probes) <= len(holds)


def test_quota_past_the_headroom_holds_the_agent_and_a_quoted_limit_does_not(repo):
    reset = int(time.time()) + 7200
    warning = f"""sed 's/"rejected"/"allowed_warning","utilization":0.9/; s/1798174200/{reset}/'"""
    replaying(
        repo,
        f"""
        say "Claude AI usage limit reached|{reset}"
        [ "$TOWPATH_TASK" = warned ] && play claude-usage_limit_oauth 2 | {warning}
        work; succeed
        """,
        "slots = 1",
        settings="headroom = 0.2",
    )
    repo.start("run", repo.plan("quotes", "warned", "waits"))

    repo.await_status("warned", "done")

    assert "90% of its quota" in repo.await_status("waits", "ready", "rate-limited").detail
    assert [event["until"] for event in repo.events("held")] == [reset]
    assert repo.landed() == ["quotes", "warned"]


def test_an_agent_that_gives_up_at_once_on_two_tasks_is_held_until_resume(repo):
    repo.agent(f'[ -e "$OUT/mended" ] || exit 1\n{WRITES_ITS_FILE}', "slots = 1")

    assert standing(repo.json("run", repo.plan("a", "b", "c"), code=4)) == {("ready", "unhealthy", 0)}
    assert repo.starts() == [("a", "implement", "mid"), ("b", "implement", "mid")]

    repo.release("mended")
    assert standing(repo.json("run", code=4)) == {("ready", "unhealthy", 0)}
    repo.towpath("resume")
    assert standing(repo.json("run")) == {("done", None, 1)}


def test_a_missing_agent_is_named_with_its_fix(repo):
    replaying(repo, "work; succeed")

    status = repo.json("run", repo.plan("a", "b"), "--agent", "claude", code=4)

    assert standing(status) == {("ready", "agent-missing", 0)}
    assert "@anthropic-ai/claude-code" in status["tasks"][0]["detail"]

    repo.script("claude", f'exec sh "{repo.folder / "agent.sh"}"')
    repo.towpath("resume")
    assert standing(repo.json("run")) == {("done", None, 1)}


def test_the_tasks_of_a_held_agent_move_to_the_rest_of_its_pool(repo):
    replaying(
        repo,
        f"""
        case $AGENT in
            limited) limited {int(time.time()) + 7200} ;;
            expired) echo "the login has expired" >&2; exit 77 ;;
            *) work ;;
        esac
        """,
        twin(repo, "limited", kind="claude") + twin(repo, "expired") + twin(repo, "sound"),
    )
    pool = [word for name in ("limited", "expired", "gemini", "sound") for word in ("--agent", name)]

    status = repo.json("run", repo.plan("a", "b", "c"), *pool)

    assert standing(status) == {("done", None, 1)}
    assert {task["agent"] for task in status["tasks"]} == {"sound"}
    assert {event["agent"]: event["reason"] for event in repo.events("held")} == {
        "limited": "rate-limited",
        "expired": "auth",
        "gemini": "agent-missing",
    }


def test_a_task_chooses_within_the_pool_and_holds_only_itself_if_it_cannot(repo):
    repo.agent(config=twin(repo, "seeing", settings='capabilities = ["vision"]'))
    plan = repo.plan(
        {"id": "impossible", "requires": ["gpu"]},
        {"id": "picture", "requires": ["vision"]},
        {"id": "named", "agents": ["script"]},
        {"id": "second-opinion", "after": ["named"], "different_from": ["named"]},
    )

    impossible, *rest = repo.json("run", plan, "--agent", "script", "--agent", "seeing", code=4)["tasks"]

    assert impossible["reason"] == "no-capable-agent"
    assert [task["agent"] for task in rest] == ["seeing", "script", "seeing"]
    assert {task["status"] for task in rest} == {"done"}
