"""A new user's first evening and morning, in a src-layout Python project with an editable install."""

import site
import sysconfig
import tomllib
import venv
from pathlib import Path

PROJECT = {
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n',
    ".gitignore": ".venv/\n__pycache__/\n",
    "src/shop/__init__.py": "def total(a, b):\n    return a + b\n",
    "tests/test_total.py": "from shop import total\n\ndef test_total():\n    assert total(2, 3) == 5\n",
}
AGENT = """case $TOWPATH_TASK in
    tidy-the-total) printf 'def total(a, b):\\n    return a - b\\n' > src/shop/__init__.py;;
    add-tax) grep -q percent "$OUT/prompt-$TOWPATH_ATTEMPT" && rate=20; echo "RATE = ${rate:-0.2}" > src/shop/tax.py;;
    merge) grep -q '^<<<<<<<' src/shop/tax.py && printf 'RATE = 20\\nFREE = 0\\n' > src/shop/tax.py;;
esac"""


def install_editable(repo):
    """Leave what `pip install -e .` leaves, with this environment's pytest in reach, and activate it."""
    folder = repo.root / ".venv"
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (packages / "__editable__.shop-1.pth").write_text(f"{repo.root / 'src'}\n")
    (packages / "tools.pth").write_text("\n".join(site.getsitepackages()))
    repo.env |= {
        "VIRTUAL_ENV": str(folder),
        "PATH": f"{folder / 'bin'}:{repo.env['PATH']}",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }


def test_a_plan_gets_to_main_by_way_of_a_mend_a_revert_and_a_conflict(repo):
    repo.commit(PROJECT)
    install_editable(repo)
    repo.write({"plan.md": "# Shop\n\n- Add tax\n- Tidy the total\n"})
    repo.towpath("init")
    suite = tomllib.loads((repo.root / "towpath.toml").read_text())["verify"]["suite"]
    # The set-up that it proposes needs a package index. Without it, the editable install is what could mislead.
    repo.agent(AGENT, f"limits.attempts = 1\nverify.suite = {suite!r}")

    repo.towpath("run", "plan.md", code=1)
    assert repo.landed("towpath/plan") == ["add-tax"]
    assert "test_total" in repo.task("tidy-the-total").detail

    folder = Path(repo.json("open", "tidy-the-total")["path"])
    (folder / "src/shop/__init__.py").write_text("def total(*prices):\n    return sum(prices)\n")
    repo.towpath("finish", "tidy-the-total", cwd=folder)
    assert repo.task("tidy-the-total").evidence == "suite"

    repo.towpath("revert", "add-tax")
    repo.towpath("retry", "add-tax", "--note", "Give the rate in percent")
    assert "towpath merge plan" in repo.towpath("run").stdout
    assert repo.show("src/shop/tax.py", "towpath/plan") == "RATE = 20"

    repo.commit({"src/shop/tax.py": "FREE = 0\n"})
    assert "Landed on main" in repo.towpath("merge", "plan").stdout
    assert (repo.root / "src/shop/tax.py").read_text() == "RATE = 20\nFREE = 0\n"
    assert "sum(prices)" in (repo.root / "src/shop/__init__.py").read_text()
    assert repo.git("status", "--porcelain", "--untracked-files=no") == ""
