"""As much of the Hub's API as an upload and a download use, on loopback."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

TOKEN = "made-up"
REFUSALS = {"user/gated": (403, "GatedRepo"), "user/busy": (429, ""), "user/down": (500, "")}


@dataclass
class Repo:
    is_private: bool = False
    branches: dict = field(default_factory=lambda: {"main": "0" * 40})
    commits: dict = field(default_factory=lambda: {"0" * 40: {}})

    def files(self, revision="main"):
        return self.commits.get(self.branches.get(revision, revision))

    def commit(self, files, branch="main"):
        self.branches[branch], before = f"{len(self.commits):040x}", self.files(branch)
        self.commits[self.branches[branch]] = before | files
        return self.branches[branch]


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.large, self.requests = {}, {}, []


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(path := unquote(self.path))
        if repo := self.server.repos.get(name := path.removeprefix("/api/models/")):
            return self.reply({"id": name, "private": repo.is_private})
        found = re.fullmatch(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.*)", self.path)
        name, revision, file = map(unquote, found.groups()) if found else ("", "", path)
        repo = self.server.repos.get(name)
        if name in REFUSALS:
            return self.reply(b"", *REFUSALS[name])
        if not repo or (repo.is_private and not self.is_known()):
            return self.reply(b"", 404, "RepoNotFound")
        if (files := repo.files(revision)) is None:
            return self.reply(b"", 404, "RevisionNotFound")
        outcome = (files[file],) if file in files else (b"", 404, "EntryNotFound")
        return self.reply(*outcome, commit=repo.branches.get(revision, revision))

    do_HEAD = do_GET

    def do_PUT(self):
        self.server.large[self.path[1:]] = self.body()
        self.reply({})

    def do_POST(self):
        hub, body = self.server, self.body()
        hub.requests.append(self.path)
        if not self.is_known():
            return self.reply({"error": "Invalid credentials"}, 401)
        lines = [json.loads(line) for line in body.splitlines()]
        if self.path == "/api/validate-yaml":
            return self.reply({})
        if self.path == "/api/repos/create":
            name = "{organization}/{name}".format(**lines[0])
            status = 409 if name in hub.repos else 200
            hub.repos.setdefault(name, Repo(lines[0]["visibility"] == "private"))
            return self.reply({"url": f"{hub.url}/{name}"}, status)
        if self.path.endswith("/objects/batch"):
            for each in lines[0]["objects"]:
                each["actions"] = {"upload": {"href": f"{hub.url}/{each['oid']}"}}
            return self.reply(lines[0])
        found = re.fullmatch(r"/api/models/([^/]+/[^/]+)/(\w+)/(.*)", unquote(self.path))
        repo, action, branch = hub.repos[found[1]], found[2], found[3]
        if action == "branch":
            repo.branches.setdefault(branch, repo.branches["main"])
            return self.reply({})
        if action == "preupload":
            for each in lines[0]["files"]:
                is_text = each["path"].endswith((".json", ".md"))
                each |= {"uploadMode": "regular" if is_text else "lfs", "shouldIgnore": False}
            return self.reply(lines[0])
        files = {
            each["path"]: hub.large.get(each.get("oid")) or base64.b64decode(each["content"])
            for each in (line["value"] for line in lines[1:] if line["key"] != "deletedFile")
        }
        commit = repo.commit(files, branch)
        for line in (line for line in lines if line["key"] == "deletedFile"):
            del repo.files(commit)[line["value"]["path"]]
        url = f"{hub.url}/{found[1]}/commit/{commit}"
        return self.reply({"commitOid": commit, "commitUrl": url})

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def is_known(self):
        return self.headers["Authorization"] == f"Bearer {TOKEN}"

    def reply(self, content, status=200, code="", commit=""):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content * (self.command != "HEAD"))

    def log_message(self, *_):
        pass
