import json
import subprocess
import sys

import pytest

from towpath import UsageError

ONE_TRY = '[limits]\nfixes = 0\nescalations = 0\nsuspect_window = "0s"\n'


@pytest.fixture
def project(repo, monkeypatch):
    return repo.enter(monkeypatch).project


def test_only_what_towpath_has_seen_for_itself_makes_a_task_done(repo, project):
    repo.agent(
        """case $TOWPATH_TASK in
            idle) echo 'I could not do it.' ;;
            claims*) echo '::towpath no-change It is there already' ;;
            grumbles) touch grumbles; exit 1 ;;
            markers) printf '<<<<<<< a\\n=======\\n>>>>>>> b\\n' > merged ;;
            *) touch "$TOWPATH_TASK" ;;
        esac""",
        ONE_TRY,
    )
    plan = repo.plan(
        *("idle", "claims", "grumbles", "markers"),
        {"id": "claims-rightly", "check": "test -f README"},
        {"id": "claims-wrongly", "check": "false"},
        {"id": "no-output", "outputs": ["promised"]},
        {"id": "no-verdict", "check": "no-such-tool"},
    )

    assert project.run(plan).exit_code == 1

    states = repo.states()
    assert states.pop("claims-wrongly").startswith("failed")
    assert states == {
        **dict.fromkeys(("idle", "markers", "no-output"), "failed unverified"),
        **dict.fromkeys(("claims", "claims-rightly", "grumbles"), "done"),
        "no-verdict": "blocked gate-inconclusive",
    }
    evidence = [repo.task(id).evidence for id in ("claims", "claims-rightly", "grumbles")]
    assert evidence == ["agent-word", "check", "none"]
    assert repo.landed() == ["grumbles"]


def test_a_fix_gets_the_failure_and_the_saved_work_and_nothing_that_the_check_wrote(repo, project):
    repo.agent('test ! -e litter && echo "$TOWPATH_ROLE" >> work')
    check = "touch litter; echo litter >> README; seq 20000; grep -q fix work"

    assert project.run(repo.plan({"id": "a", "body": "The body.", "check": check})).exit_code == 0

    assert repo.git("diff", "--name-only", "main", "towpath/p") == "work"
    assert repo.show("work") == "implement\nfix"
    first, second = repo.prompts("a")
    assert all(words in first for words in ("Do a", "The body.", check, "p.json", "push", "stash"))
    assert "19999\n20000" in second
    assert len(second) < len(first) + 18_000


def test_an_agent_that_rewrites_its_gate_waits_for_approval_and_the_gate_has_not_run(repo, project):
    repo.commit({"gate.sh": "exit 1\n"})
    repo.agent("""echo 'touch "$OUT/gate-ran"' > gate.sh""")

    assert project.run(repo.plan({"id": "a", "check": "sh gate.sh"})).exit_code == 4
    assert repo.states() == {"a": "blocked protected-path"}
    assert not (repo.out / "gate-ran").exists()

    project.approve("a")
    assert project.run().exit_code == 0
    assert len(repo.starts()) == 1


def test_a_gate_in_mid_item_and_a_second_check_both_hold(repo, project):
    repo.agent(config=ONE_TRY)
    repo.write({"p.md": "- Ship [Approval] it `accept: true` and `accept: false`\n"})

    assert project.run("p.md").exit_code == 4
    (task,) = project.status().tasks
    project.approve(task.id)

    assert project.run().status.tasks[0].reason == "check-failed"


def test_a_shared_check_that_fails_on_the_base_too_blames_nobody(repo, project):
    repo.agent(config='[verify]\ncheck = ["test -f cure"]')

    assert project.run(repo.plan("a")).exit_code == 4
    assert repo.states() == {"a": "blocked base-red"}

    repo.git("branch", "-f", "towpath/p", repo.commit({"cure": "x\n"}))
    assert project.run().exit_code == 0
    assert len(repo.starts()) == 1


def test_a_failed_snapshot_keeps_the_worktree_until_a_person_has_mended_it(repo, project):
    repo.agent(
        'touch "$TOWPATH_TASK.txt"; [ "$TOWPATH_TASK" = b ] || { git init -q in; touch in/work; pwd > "$OUT/at"; }',
        "slots = 1",
    )

    assert project.run(repo.plan("a", "b")).exit_code == 4
    assert repo.states() == {"a": "blocked snapshot-failed", "b": "done"}
    worktree = (repo.out / "at").read_text().strip()
    assert worktree in repo.task("a").detail

    subprocess.run(["rm", "-rf", f"{worktree}/in/.git"], check=True)
    project.retry("a")
    assert project.run().exit_code == 0
    assert "in/work" in repo.files()
    assert len(repo.starts("a")) == 1


def test_no_agent_starts_until_set_up_has_succeeded_and_the_suite_has_a_worktree_of_its_own(repo, project):
    repo.commit({".gitignore": ".env\ndeps\n*.cache\n"})
    repo.agent(
        'test -f deps && touch "$TOWPATH_TASK.txt" agent.cache',
        'slots = 1\n[worktree]\ncopy = [".env"]\nsetup = "cp .env deps"',
    )
    plan = repo.plan("a", {"id": "b", "after": ["a"]})

    assert project.run(plan, suite="test -f deps && test ! -e agent.cache").exit_code == 4
    assert repo.states()["a"] == "blocked setup-failed"
    assert repo.starts() == []

    repo.write({".env": "SECRET=1\n"})
    assert project.run().exit_code == 0
    assert repo.files() == {".gitignore", "README", "a.txt", "b.txt"}


def test_one_limit_bounds_every_mix_of_failures(repo, project):
    repo.agent(
        'case $(wc -l < "$OUT/starts" | tr -d " ") in 1) rm -rf "$PWD";; 2) exit 75;; *) date >> work;; esac',
        '[limits]\nattempts = 4\nbackoff = "1ms"',
    )

    assert project.run(repo.plan({"id": "a", "check": "false"})).exit_code == 1

    assert repo.states() == {"a": "failed attempts-exhausted"}
    assert [role for _, role, _ in repo.starts()] == ["implement"] * 3 + ["fix"]


def test_an_agent_that_is_not_on_the_path_costs_no_task_anything(repo, project):
    repo.write({"towpath.toml": 'agent = "mine"\n[agents.mine]\ncommand = ["my-agent"]\n'})

    assert project.run(repo.plan("a", "b")).exit_code == 4

    assert set(repo.states().values()) == {"ready agent-missing"}
    assert [task.attempts for task in project.status().tasks] == [0, 0]


FINDER = """\
import importlib.util, sys
MAPPING = {mapping!r}
class _EditableFinder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + "/__init__.py")
sys.meta_path.{placing}_EditableFinder)
"""


@pytest.fixture
def site(repo):
    """The packages of the user's active environment, which has `src/shop` installed once a test adds the link."""
    venv = repo.root / ".venv"
    repo.commit({"src/shop/__init__.py": "PRICE = 1\n", ".gitignore": ".venv\n__pycache__\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    repo.env |= {"PATH": f"{venv}/bin:{repo.env['PATH']}", "VIRTUAL_ENV": str(venv)}
    (site,) = venv.glob("lib/*/site-packages")
    (site / "shop-1.dist-info").mkdir()
    origin = {"url": repo.root.as_uri(), "dir_info": {"editable": True}}
    (site / "shop-1.dist-info/direct_url.json").write_text(json.dumps(origin))
    return site


def install_finder(repo, site, name="shop", placing="append("):
    mapping = {name: str(repo.root / "src/shop")}
    (site / "__editable___shop_finder.py").write_text(FINDER.format(mapping=mapping, placing=placing))
    (site / "shop.pth").write_text("import __editable___shop_finder\n")


@pytest.mark.parametrize("by", ["path", "finder"])
def test_checks_import_the_worktree_and_not_an_editable_install_of_the_checkout(repo, site, project, by):
    if by == "path":
        (site / "shop.pth").write_text(f"{repo.root / 'src'}\n")
    else:
        install_finder(repo, site)
    repo.agent("echo 'PRICE = 20' > src/shop/__init__.py", ONE_TRY)

    outcome = project.run(repo.plan({"id": "a", "check": "python -c 'import shop; assert shop.PRICE == 20'"}))

    assert outcome.exit_code == 0


@pytest.mark.parametrize("how", [{"name": "store"}, {"placing": "insert(0, "}])
def test_an_editable_install_that_cannot_be_overridden_is_refused(repo, site, project, how):
    install_finder(repo, site, **how)
    repo.agent()

    with pytest.raises(UsageError, match="setup = "):
        project.run(repo.plan("a"))
    assert project.status().plans == []


def test_set_up_cannot_reach_the_users_environment_and_checks_use_the_one_that_it_made(repo, site, project):
    prefix = "python3 -c 'import sys; print(sys.prefix)'"
    setup = (
        f'{prefix} > "$OUT/prefix"; test -z "$VIRTUAL_ENV" && test "$PIP_REQUIRE_VIRTUALENV" && '
        "python3 -m venv --without-pip .venv"
    )
    repo.agent(config=f"[worktree]\nsetup = {json.dumps(setup)}")

    outcome = project.run(
        repo.plan({"id": "a", "check": f'test "$({prefix})" = "$PWD/.venv"'}), preflight=False
    )

    assert outcome.exit_code == 0
    assert (repo.out / "prefix").read_text().strip() == sys.base_prefix
