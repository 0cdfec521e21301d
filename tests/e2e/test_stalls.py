"""Attempts that stall, fall silent, linger or babble."""

from tests.support.replay import replaying, twin

# It sheds the job's marker, so the sweep cannot find it, and ends when the test does.
SURVIVOR = """
unset $(env | sed -n 's/^\\(TOWPATH_JOB_[^=]*\\)=.*/\\1/p')
exec setsid sh -c '
  touch "$OUT/escaped"
  until [ -e "$OUT/over" ]; do
    if [ -e "$OUT/taken-over" ]; then
      echo junk | tee "$PWD/half.txt" "$PWD/junk.txt"
      git add . && git commit -m Junk
      [ -e "$OUT/survivor" ] || { towpath checkpoint; echo $? > "$OUT/code"; mv "$OUT/code" "$OUT/survivor"; }
    fi
    sleep 0.1
  done'
"""


def test_a_stalled_attempt_is_taken_over_on_another_cli_and_its_survivor_changes_nothing(repo):
    config = 'timeouts.phases.plan = "300ms"\ntiers.strong.agent = "other"\n'
    replaying(
        repo,
        f"""
        if [ "$AGENT" = other ]; then
            touch "$OUT/taken-over"; await survivor
            towpath checkpoint >&2 && echo "second half, generation $TOWPATH_GENERATION" >> half.txt
            play codex-success
        else
            echo "first half" > half.txt
            ({SURVIVOR}) &
            await escaped; play claude-success 1,3; say "::towpath phase plan"; hang
        fi
        """,
        config + twin(repo, "other", kind="codex"),
    )
    try:
        repo.towpath("run", repo.plan("a"))
    finally:
        repo.release("over")

    assert (repo.out / "survivor").read_text() == "3\n"
    assert [(e["kind"], e["tier"]) for e in repo.events("spawned")] == [
        ("claude", "mid"),
        ("codex", "strong"),
    ]
    assert len({event["worktree"] for event in repo.events("spawned")}) == 2
    assert repo.files() == {"README", "half.txt"}
    assert repo.git("show", "towpath/p:half.txt") == "first half\nsecond half, generation 1"
    assert "made no progress" in repo.prompts("a")[1]
    assert "its last tool call was Bash" in repo.towpath("why", "a").stdout


def test_output_is_not_progress_and_the_last_stall_fails_the_task_and_its_dependents(repo):
    repo.agent("while :; do echo thinking; sleep 0.05; done", 'timeouts.stall = "300ms"')

    a, b = repo.json("run", repo.plan("a", {"id": "b", "after": ["a"]}), code=1)["tasks"]

    assert [event["tier"] for event in repo.events("spawned")] == ["mid", "strong"]
    assert (a["status"], a["reason"], a["remedy"]) == ("failed", "stalled", "towpath retry a")
    assert (b["reason"], b["remedy"]) == ("dependency-failed", "towpath retry a")
    assert repo.job_processes() == []


def test_a_silent_model_is_tried_again_on_its_tier_while_a_slow_tool_is_left_alone(repo):
    replaying(
        repo,
        """
        if [ "$TOWPATH_TASK" = slow ]; then
            play claude-success 1,3; touch "$OUT/in-tool"; await retried; work; play claude-success '4,$'
        elif first; then
            await in-tool; work; play claude-success 1; hang
        else
            touch "$OUT/retried"; succeed
        fi
        """,
        'timeouts.silence = "500ms"\nlimits.backoff = "10ms"',
    )

    repo.towpath("run", repo.plan("silent", "slow"))

    assert sorted(repo.landed()) == ["silent", "slow"]
    assert repo.starts("silent") == [("silent", "implement", "mid")] * 2
    assert len(repo.starts("slow")) == 1
    (failure,) = repo.events("transient")
    assert "the model was silent" in failure["detail"]


def test_a_cli_that_lingers_after_its_result_is_stopped_and_its_work_lands(repo):
    replaying(repo, "work; succeed 0.25; hang", 'timeouts.grace = "200ms"')

    repo.towpath("run", repo.plan("a"))

    assert repo.landed() == ["a"]
    assert [event["cause"] for event in repo.events("stopping")] == ["lingering"]
    assert [attempt.usd for attempt in repo.project.stats().attempts] == [0.25]
    assert repo.job_processes() == []


def test_no_line_of_a_stream_keeps_the_work_from_being_verified(repo):
    replaying(
        repo,
        r"""
        work; play claude-success 1,3
        case $TOWPATH_TASK in
            garbled) printf '\377\376\000{{\n[1]\nnull\n{"type":"result","is_er\n{"type":"assistant","message":7}\n' ;;
            unknown) echo '{"type":"telepathy","subtype":{}}' ;;
            huge) printf '{"type":"user","text":"'; head -c 40000000 /dev/zero | tr '\0' x; echo '"}' ;;
            cut) play claude-success 7 | head -c 100; exit ;;
        esac
        play claude-success '4,$'
        """,
    )

    repo.towpath("run", repo.plan("garbled", "unknown", "huge", "cut"))

    usage = {attempt.task: attempt for attempt in repo.project.stats().attempts}
    assert len(repo.landed()) == len(repo.starts()) == 4
    assert [usage[f"p/{id}"].output_tokens for id in ("garbled", "unknown", "huge")] == [70] * 3
    assert (usage["p/cut"].output_tokens, usage["p/cut"].usd) == (None, None)
    assert usage["p/cut"].usage_missing
    for id in ("garbled", "huge"):
        log = repo.towpath("logs", id).stdout
        assert "Created hello.txt" in log
        assert len(log) < 10_000
