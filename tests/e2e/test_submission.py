import shutil

import pytest

from towpath import UsageError


@pytest.fixture
def project(repo, monkeypatch):
    repo.agent()
    return repo.enter(monkeypatch).project


def test_a_markdown_plan_lands_a_commit_per_task_and_all_that_is_the_users_stays_as_it_was(repo):
    repo.git("switch", "-qc", "feature")
    base = repo.commit({"feature": "x\n", ".gitignore": "*.local\n"})
    repo.write({"README": "stashed\n"})
    repo.git("stash", "-q")
    repo.write({"README": "staged\n"})
    repo.git("add", "README")
    plan = "# First\n\n- One, as in `spec.md`\n- Two\n\n# Then\n\n1. Three `accept: test -f one-as-in-spec-md.txt`\n"
    repo.write({"README": "edited\n", "loose": "x\n", "a.local": "x\n", "spec.md": "spec\n", "p.md": plan})
    repo.agent('cat p.md spec.md > /dev/null && test ! -e loose && cat README > "$TOWPATH_TASK.txt"')
    before = repo.fingerprint()

    done = repo.towpath("run", "p.md", "--suite", "test -f feature")

    assert repo.fingerprint() == before
    assert sorted(repo.landed()[:2]) == ["one-as-in-spec-md", "two"]
    assert repo.landed()[2:] == ["three"]
    assert repo.git("rev-parse", "towpath/p~3") == base
    assert repo.files() - repo.files(base) == {"one-as-in-spec-md.txt", "two.txt", "three.txt"}
    assert repo.show("two.txt") == "hello"
    assert "saved with the plan: p.md, spec.md" in done.stdout
    assert "uncommitted edits to README" in done.stderr


@pytest.mark.parametrize(
    ("files", "place"),
    [
        ({"bad.md": '- One\n\n  ```towpath\n  after = ["nobody"]\n  ```\n'}, "bad.md:"),
        ({"bad.md": "- Fine\n", "towpath.toml": 'agent = "claude"\nslot = 2\n'}, "towpath.toml:2"),
    ],
)
def test_a_bad_plan_or_config_exits_2_with_its_line_and_fix_and_changes_nothing(repo, files, place):
    repo.agent()
    repo.write(files)
    good = repo.plan("a")
    before = set(repo.folder.rglob("*"))

    errors = repo.towpath("run", good, "bad.md", code=2).stderr

    assert place in errors
    assert "Fix:" in errors
    assert set(repo.folder.rglob("*")) == before


def test_submitting_again_keeps_what_is_done_takes_edits_and_remembers_flags(repo, project):
    first = repo.plan("a", {"id": "b", "approval": True}, {"id": "c", "approval": True})
    assert project.run(first, onto="trunk", suite='touch "$OUT/suite"').exit_code == 4
    (repo.out / "suite").unlink()

    (receipt,) = project.add(repo.plan("a", {"id": "b", "body": "Newly worded."}, "d"))

    assert (receipt.added, receipt.kept, receipt.dropped) == (("d",), ("a", "b"), ("c",))
    assert project.run().exit_code == 0
    assert sorted(repo.landed("trunk")) == ["a", "b", "d"]
    assert "Newly worded." in repo.prompts("b")[0]
    assert (repo.out / "suite").exists()


def test_with_the_state_deleted_landed_tasks_are_known_by_id_and_title(repo, project):
    project.run(repo.plan("a", "b"))
    shutil.rmtree(repo.root / ".git/towpath")
    repo.agent('echo again >> "$TOWPATH_TASK.txt"')

    assert project.run(repo.plan("a", {"id": "b", "title": "Something else"})).exit_code == 0

    assert sorted(task for task, *_ in repo.starts()) == ["a", "b", "b"]
    assert repo.task("a").commit


def test_a_branch_is_forked_afresh_when_unused_or_merged_and_another_file_is_another_plan(repo, project):
    project.add(repo.plan("a", "b"))
    head = repo.commit({"one": "x\n"})
    project.run(repo.plan("a", "b"))
    assert repo.git("rev-parse", "towpath/p~2") == head

    head, tip = repo.commit({"two": "x\n"}), repo.git("rev-parse", "towpath/p")
    project.add(repo.plan("a", "b"))
    assert repo.git("rev-parse", "towpath/p") == tip

    repo.git("merge", "-q", "--squash", "towpath/p")
    head = repo.commit({"three": "x\n"})
    project.run(repo.plan("a", "b", "c"))
    assert repo.git("rev-parse", "towpath/p~") == head

    assert project.add(repo.plan("a", "x", "y"))[0].target == "towpath/p-2"


def test_a_task_follows_one_of_another_plan_only_on_the_same_branch(repo, project):
    project.add(repo.plan("a"), onto="trunk")
    later = repo.plan({"id": "b", "check": "test -f a.txt"}, name="q")

    with pytest.raises(UsageError, match="trunk"):
        project.add(later, after="p/a")

    assert repo.git("branch", "--list", "towpath/*") == ""
    project.add(later, after="p/a", onto="trunk")
    assert project.run().exit_code == 0
    assert repo.landed("trunk") == ["a", "b"]


def test_a_plan_from_outside_the_checkout_is_kept_for_the_agent(repo, project):
    plan = repo.plan("a")
    project.add(plan)
    (repo.folder / "p.json").unlink()

    project.run()

    kept = repo.root / ".git/towpath/plans/p/p.json"
    assert "Do a" in kept.read_text()
    assert str(kept) in repo.prompts("a")[0]


def test_a_repository_with_no_commit_or_no_identity_is_refused_with_the_command_that_mends_it(repo, project):
    repo.git("config", "user.useConfigOnly", "true")
    repo.git("config", "--unset", "user.email")
    with pytest.raises(UsageError, match="git config user"):
        project.add(repo.plan("a"))

    repo.git("switch", "-q", "--orphan", "unborn")
    with pytest.raises(UsageError, match="git commit"):
        project.add(repo.plan("a"))


def test_a_chain_of_3000_tasks_is_submitted_and_explained(repo, project):
    repo.write({"p.md": "".join(f"{number}. Step {number}\n" for number in range(1, 3001))})

    project.add("p.md")

    assert project.why("step-3000").root_cause.id == "p/step-1"
