def test_the_demo_shows_a_fixed_check_and_a_change_that_the_suite_stops(repo):
    out = repo.towpath("demo").stdout

    assert "is a script" in out
    assert "plan/faq: check failed" in out
    assert "plan/rename: blamed" in out
    assert "4 done" in out


def test_the_demo_never_starts_an_agent_from_the_users_config(repo):
    repo.script("claude", 'touch "$OUT/claude-ran"')
    config = repo.home / ".config" / "towpath" / "config.toml"
    config.parent.mkdir(parents=True)
    config.write_text('[review]\nenabled = true\n[tiers]\nstrong = { agent = "claude" }\n')

    assert repo.json("demo")["counts"]["done"] == 4
    assert not (repo.out / "claude-ran").exists()
