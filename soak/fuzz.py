"""Coverage-guided fuzzing of the plan, stream and report readers. What it learns and finds stays in `.tools/fuzz`."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from soak.findings import Finding
from soak.readers import TARGETS

_ROOT = Path(__file__).parents[1]


def run(size: int) -> Iterator[Finding]:
    for reader, target in TARGETS.items():
        kept = _ROOT / ".tools/fuzz" / reader
        corpus, log = kept / "corpus", kept / "log"
        corpus.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(target.seeds()):
            (corpus / f"seed-{number}").write_bytes(seed)
        flags = (f"-max_total_time={size}", "-max_len=16384", "-timeout=20", f"-artifact_prefix={kept}/")
        with tempfile.TemporaryDirectory(prefix="towpath-fuzz-") as folder, log.open("w") as output:
            command = [sys.executable, "-m", "soak.fuzzer", reader, folder, *flags, str(corpus)]
            code = subprocess.run(command, cwd=_ROOT, stdout=output, stderr=output).returncode
        done = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", log.read_text(errors="replace"))
        evidence = f"{int(done[1]):,} inputs, {int(done[2]):,} edges" if done else f"see {log}"
        yield Finding(f"no input breaks the reader of {reader}", code == 0, evidence)
