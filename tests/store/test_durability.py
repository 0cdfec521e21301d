from towpath.store.store import Store

FULL = 2


def test_the_writer_flushes_each_commit_to_a_write_ahead_log(tmp_path):
    with Store(tmp_path, writer=True) as store:
        settings = [
            store._db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("journal_mode", "synchronous")
        ]
    assert settings == ["wal", FULL]
