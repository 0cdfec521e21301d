"""A double of Cursor's Cloud Agents API v1, on loopback, written from its published reference.

Its agents are a shell script, run in a real clone. What the script leaves is committed and pushed as its run ends.
"""

import base64
import json
import os
import re
import signal
import subprocess
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "dummy-key"
USAGE = {"inputTokens": 1000, "outputTokens": 200, "cacheWriteTokens": 30, "cacheReadTokens": 4000}
_FIELDS = {"prompt", "model", "name", "repos", "workOnCurrentBranch", "autoCreatePR", "agentId"}
_ROUTE = r"/v1/agents(?:/([\w-]+)(?:/(usage)\?runId=[\w-]+|/runs/([\w-]+)(?:/(stream|cancel))?)?)?"


class Run:
    def __init__(self, cursor, body):
        self.id, self.body, self.status, self.branch = f"run-{uuid.uuid4()}", body, "CREATING", None
        self.events, self.changed, self.process = [], threading.Condition(), None
        self._cursor, self._is_cancelled = cursor, False
        self.thread = threading.Thread(target=self._work, daemon=True)
        self.thread.start()

    @property
    def is_over(self):
        return self.status not in ("CREATING", "RUNNING")

    def view(self):
        said = "".join(data["text"] for kind, data in self.events if kind == "assistant")
        view = {"id": self.id, "agentId": self.body["agentId"], "status": self.status}
        view |= (
            {"git": {"branches": [{"repoUrl": "example.test/app", "branch": self.branch}]}}
            if self.branch
            else {}
        )
        return view | ({"durationMs": 1500, "result": said} if self.is_over else {})

    def cancel(self):
        with self.changed:
            self._is_cancelled = True
            if self.process and self.process.poll() is None:
                os.killpg(self.process.pid, signal.SIGKILL)

    def _work(self):
        repo, body = self._cursor.repo, self.body
        source, clone = body["repos"][0], repo.folder / "cloud" / body["agentId"]
        role, tasks, tier = re.fullmatch(r"(\w+) [^/]+/(\S+) \((\w+)\)", body["name"]).groups()
        own = {"TASK": tasks.replace(",", " "), "ROLE": role, "TIER": tier, "ATTEMPT": body["agentId"]}
        env = repo.env | {f"TOWPATH_{name}": value for name, value in own.items()} | {"WORKER": "cloud"}
        identity = ("-c", "user.name=Cursor", "-c", "user.email=cursor@example.test")
        repo.git("clone", "-q", *identity, "--branch", source["startingRef"], source["url"], str(clone))
        start = repo.git("rev-parse", "HEAD", cwd=clone)
        prompt = clone.with_suffix(".prompt")
        prompt.write_text(body["prompt"]["text"])
        with self.changed, prompt.open() as stdin:
            self.status = "RUNNING"
            script = "true" if self._is_cancelled else f"exec sh {repo.folder / 'agent.sh'}"
            self.process = subprocess.Popen(
                ["sh", "-c", script],
                cwd=clone,
                env=env,
                stdin=stdin,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
        with self.process.stdout as lines:
            for line in lines:
                self._emit("assistant", {"text": line.decode()})
        code = self.process.wait()
        if repo.git("status", "--porcelain", cwd=clone):
            repo.git("add", "--all", cwd=clone)
            repo.git("commit", "-q", "-m", "Changes by Cursor", cwd=clone)
        if repo.git("rev-parse", "HEAD", cwd=clone) != start:
            stays = body.get("workOnCurrentBranch") and not self._cursor.makes_own_branch
            self.branch = source["startingRef"] if stays else f"cursor/work-{self.id[-4:]}"
            repo.git("push", "-q", "origin", f"HEAD:refs/heads/{self.branch}", cwd=clone)
        with self.changed:
            self.status = "CANCELLED" if self._is_cancelled else "ERROR" if code == 75 else "FINISHED"
            self._emit("result", {"runId": self.id, "status": self.status})
            self._emit("done", {})

    def _emit(self, kind, data):
        with self.changed:
            self.events.append((kind, data))
            self.changed.notify_all()


class Cursor:
    """`faults` maps an action to the answers that come before its real ones: (status, body, headers)."""

    def __init__(self, repo):
        self.repo, self.runs, self.requests, self.faults = repo, {}, [], {}
        self.makes_own_branch = self.loses_answer = False
        self.before_answering_create = lambda: None
        self.remote = repo.folder / "remote.git"
        repo.git("init", "-q", "--bare", str(self.remote))
        repo.git("remote", "add", "origin", str(self.remote))
        repo.env["CURSOR_API_KEY"] = KEY
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"cursor": self}))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def agent(self, body, config="", settings=""):
        """The script is also the local agent `script`."""
        self.repo.agent(body, config)
        text = (self.repo.root / "towpath.toml").read_text().replace('"script"', '"cursor"', 1)
        tables = f'[agents.cursor]\n{settings}\n[cursor]\nurl = "{self.url}"\nrequests = 1200\n'
        self.repo.write({"towpath.toml": text + tables})

    def refs(self):
        return self.repo.git("for-each-ref", "--format=%(refname)", cwd=self.remote).split()

    def close(self):
        for run in self.runs.values():
            run.cancel()
            run.thread.join()
        self._server.shutdown()
        self._server.server_close()


def error(status, code, headers=None):
    return status, {"error": {"code": code, "message": code.replace("_", " ")}}, headers or {}


class _Handler(BaseHTTPRequestHandler):
    cursor: Cursor

    def log_message(self, *_):
        """The test's output stays its own."""

    def do_GET(self):
        with suppress(ConnectionError):  # A supervisor may be killed in mid-answer.
            self._route()

    do_POST = do_GET

    def _route(self):
        cursor, body = self.cursor, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        agent, usage, run_id, verb = re.fullmatch(_ROUTE, self.path).groups()
        action = usage or verb or ("run" if run_id else "agent" if agent else "create")
        cursor.requests.append(action)
        run = cursor.runs.get(agent)
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"{KEY}:".encode()).decode():
            self._answer(*error(401, "unauthorized"))
        elif (self.command == "POST") != (action in ("create", "cancel")):
            self._answer(*error(405, "method_not_allowed"))
        elif cursor.faults.get(action):
            self._answer(*cursor.faults[action].pop(0))
        elif action == "create":
            self._answer(*self._create(json.loads(body)))
        elif run is None or run_id not in (None, run.id):
            self._answer(*error(404, "run_not_found" if run else "agent_not_found"))
        elif action == "stream":
            self._stream(run)
        elif action == "cancel" and run.is_over:
            self._answer(*error(409, "run_not_cancellable"))
        elif action == "cancel":
            run.cancel()
            self._answer(200, {"id": run.id})
        elif action == "usage":
            usage = USAGE | {"totalTokens": sum(USAGE.values())}
            self._answer(200, {"totalUsage": usage, "runs": [{"id": run.id, "usage": usage}]})
        else:
            self._answer(
                200, run.view() if run_id else {"id": agent, "status": "ACTIVE", "latestRunId": run.id}
            )

    def _create(self, body):
        agent = body.get("agentId", "")
        is_valid = set(body) <= _FIELDS and body["prompt"]["text"] and len(body["name"]) <= 100
        if not is_valid or not re.fullmatch(r"bc-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", agent):
            return error(400, "validation_error")
        if agent in self.cursor.runs:
            return error(409, "agent_id_conflict")
        run = self.cursor.runs[agent] = Run(self.cursor, body)
        self.cursor.before_answering_create()
        if self.cursor.loses_answer:
            return error(502, "upstream_error")
        return 201, {"agent": {"id": agent, "status": "ACTIVE", "latestRunId": run.id}, "run": run.view()}

    def _stream(self, run):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(
            f"event: status\ndata: {json.dumps({'runId': run.id, 'status': run.status})}\n\n".encode()
        )
        sent, kind = int(self.headers.get("Last-Event-ID", "0-0").partition("-")[0]), None
        while kind != "done":
            with run.changed:
                run.changed.wait_for(lambda sent=sent: len(run.events) > sent or run.is_over)
                kind, data = run.events[min(sent, len(run.events) - 1)]
            sent += 1
            self.wfile.write(f"id: {sent}-0\nevent: {kind}\ndata: {json.dumps(data)}\n\n".encode())

    def _answer(self, status, body, headers=None):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **(headers or {}),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)
