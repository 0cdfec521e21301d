"""Two small projects with real suites, and a way to get several changes into one train."""

import sys

from tests.support.scratch import WRITES_ITS_FILE

PYTEST = f"env PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -B -m pytest -q -p no:cacheprovider"
_WAITS = 'while [ -e "$OUT/suite-held" ]; do touch "$OUT/suite-waits"; sleep 0.05; done'


def shop(repo, files=None):
    """A Python project. Gives its suite, which writes a JUnit report."""
    repo.commit(
        {
            "pytest.ini": "[pytest]\n",
            "prices.py": "def price():\n    return 3\n",
            "test_prices.py": "import prices\n\ndef test_tea():\n    assert prices.price() == 3\n",
            **(files or {}),
        }
    )
    repo.script("suite", f'{_WAITS}\nexec {PYTEST} --junitxml="$1"')
    return "suite {report}"


def notes(repo):
    """A project of text files. Gives its suite, which has only an exit code.

    It fails if a note says `broken`, or says `see FILE` of a file that is not there.
    """
    repo.commit({"index.txt": "notes\n"})
    links = 'for f in $(sed -n "s/^see //p" *.txt); do [ -e "$f" ] || { echo "no $f"; exit 1; }; done'
    repo.script("suite", f"{_WAITS}\n{links}\n! grep -H broken *.txt")
    return "suite"


def adds_test(name, claim):
    """A command that writes `test_NAME.py`, with one test."""
    return f"printf 'import prices\\n\\ndef test_{name}():\\n    assert {claim}\\n' > test_{name}.py"


def acting(repo, acts, config=""):
    """Make an agent that runs the command of the first pattern to match "TASK ROLE".

    With no match it approves, or writes the task's file.
    """
    cases = [*acts.items(), ("* review", 'echo "::towpath approve"'), ("*", WRITES_ITS_FILE)]
    arms = "".join(f"{pattern.replace(' ', ':')}) {command} ;;\n" for pattern, command in cases)
    repo.agent(f'case "${{TOWPATH_TASK##* }}:$TOWPATH_ROLE" in\n{arms}esac', config)


def hold_suite(repo):
    (repo.out / "suite-held").touch()


def free_suite(repo):
    (repo.out / "suite-held").unlink()


def run_in_one_train(repo, tasks, *flags, code=0):
    """Run tasks, in order and all from one base, while a pilot's suite keeps the line. They form the next train."""
    hold_suite(repo)
    run = repo.start("run", repo.plan("pilot", *tasks), "--slots", 1, "--no-preflight", *flags)
    repo.await_status(tasks[-1] if isinstance(tasks[-1], str) else tasks[-1]["id"], "landing")
    free_suite(repo)
    return repo.finish(run, code)


def suite_runs(repo, type="suite"):
    """For each run, its verdict and the bare ids of the changes that it tested."""
    return [(run["verdict"], [key.partition("/")[2] for key in run["tasks"]]) for run in repo.events(type)]


def roles(repo, task):
    return [role for _, role, _ in repo.starts(task)]
