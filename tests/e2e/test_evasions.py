"""A red suite is not made green by hiding what failed, and a good fix is not taken for a bad one."""

from tests.support.suites import acting, notes, shop


def test_a_fix_may_not_delete_the_test_file_that_it_kept_from_loading(repo):
    acting(repo, {"a implement": "git mv prices.py costs.py", "a fix": "rm test_prices.py"})
    suite = shop(repo, {"test_other.py": "def test_other():\n    assert True\n"})
    repo.towpath("run", repo.plan("a"), "--suite", suite, code=4)

    task = repo.task("a")
    assert (task.reason, repo.landed()) == ("protected-path", [])
    assert "test_prices.py" in task.detail


def test_on_a_red_base_a_report_in_which_nothing_ran_lands_nothing(repo):
    acting(repo, {}, "limits.escalations = 0")
    red = '<testsuite><testcase classname="c" name="old"><failure/></testcase></testsuite>'
    repo.script("suite", f"if [ -e a.txt ]; then echo '<testsuite/>'; else echo '{red}'; fi > $1; exit 1")
    repo.towpath("run", repo.plan("a"), "--allow-red-base", "--suite", "suite {report}", code=1)

    assert repo.landed() == []


def test_a_members_fix_may_use_a_later_member_while_another_is_red_too(repo):
    breaks = "echo broken > $TOWPATH_TASK.txt"
    acts = {"a fix": "echo see c.txt > a.txt", "d fix": "echo ok > d.txt", "[ad] implement": breaks}
    acting(repo, acts, "limits.escalations = 0")
    repo.towpath("run", repo.plan("a", "b", "c", "d"), "--slots", "1", "--batch", "x", "--suite", notes(repo))

    assert set(repo.landed()) == {"a", "b", "c", "d"}
    assert repo.events("evicted") == []
