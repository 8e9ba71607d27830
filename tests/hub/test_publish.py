"""Pushing to, and loading from, a stand-in for the Hub on loopback."""

import base64
import hashlib
import json
import os
import re
import subprocess
import sys
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

from support import FIXTURES, loopback_server

COMMIT = "a" * 40


class Hub(BaseHTTPRequestHandler):
    def do_POST(self):
        body, repos = self.rfile.read(int(self.headers["Content-Length"])), self.server.repos
        if self.path == "/api/repos/create":
            request = json.loads(body)
            name = f"{request['organization']}/{request['name']}"
            private = request.get("private") or request.get("visibility") == "private"
            repos.setdefault(name, {"private": private, "files": {}, "commits": 0})
            return self.reply({"url": f"{self.server.url}/{name}"})
        if self.path == "/api/validate-yaml":
            return self.reply({})
        name, action = re.match(r"/api/models/(\w+/\w+)/(\w+)", self.path).groups()
        if action == "preupload":
            mode = {"uploadMode": "regular", "shouldIgnore": False}
            return self.reply({"files": [file | mode for file in json.loads(body)["files"]]})
        files = [
            line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"
        ]
        repos[name]["files"] |= {f["path"]: base64.b64decode(f["content"]) for f in files}
        repos[name]["commits"] += 1
        return self.reply(
            {"commitUrl": f"{self.server.url}/{name}/commit/{COMMIT}", "commitOid": COMMIT}
        )

    def do_GET(self):
        path = unquote(urlsplit(self.path).path).removeprefix("/api/models")
        name, action, file = re.match(r"/(\w+/\w+)/?(\w*)/?\w*/?(.*)", path).groups()
        repo = self.server.repos[name]
        if file and file not in repo["files"]:
            return self.reply({}, 404)
        if action == "resolve":
            return self.reply(repo["files"][file])
        if action == "tree":
            listing = [{"path": n, "size": len(c), "oid": COMMIT} for n, c in repo["files"].items()]
            return self.reply([entry | {"type": "file"} for entry in listing])
        siblings = [{"rfilename": file} for file in repo["files"]]
        return self.reply(
            {"id": name, "sha": COMMIT, "private": repo["private"], "siblings": siblings}
        )

    do_HEAD = do_GET

    def reply(self, content, status=200):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        if status == 404:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


# The libraries read HF_ENDPOINT on import, so the client is a process of its own.
CLIENT = """
import json, sys
from transformers import TrainingArguments
from mm_attr import AttributePredictor, AttributeTrainer, MultimodalSequentialForAttributes
from mm_attr import export_onnx
from mm_attr.cli import main
from mm_attr.search import SearchModel

def push(*arguments, model=sys.argv[1]):
    try:
        main(["push", model, *arguments])
    except SystemExit as stop:
        return stop.code

codes = [push("shop/command"), push("shop/open", "--public"), push("shop/open")]
MultimodalSequentialForAttributes.from_pretrained(sys.argv[1]).push_to_hub("shop/method")
loaded = AttributePredictor.from_pretrained("shop/command")
arguments = TrainingArguments("run", hub_model_id="shop/trainer", use_cpu=True)
AttributeTrainer(loaded.model, arguments, processing_class=loaded.processor).push_to_hub()
push("shop/search", model=sys.argv[2])
assert len({SearchModel.from_pretrained(n).digest() for n in ("shop/search", sys.argv[2])}) == 1
export_onnx(sys.argv[1], "export")
push("shop/export", model="export")
assert AttributePredictor.from_pretrained("shop/export").backend.name == "onnx-float32"
push("shop/copying", model=sys.argv[3])
copying = map(AttributePredictor.from_pretrained, ("shop/copying", sys.argv[3]))
assert [each.predict("Brand77 red tee")["brand"] for each in copying] == [["Brand77"]] * 2
print(json.dumps([codes, loaded.predict("Slim navy linen chinos")]))
"""


def test_push_and_reload(model_folder, predictor, tmp_path):
    others = FIXTURES / "format-1/index/model", FIXTURES / "format-2/matcher"
    with loopback_server(Hub) as hub:
        hub.repos = {}
        environment = {
            "HF_ENDPOINT": hub.url,
            "HF_TOKEN": "test",
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }
        result = subprocess.run(
            [sys.executable, "-c", CLIENT, model_folder, *others],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
    assert result.returncode == 0, result.stderr[-3000:]
    codes, values = json.loads(result.stdout.splitlines()[-1])
    assert values == predictor.predict("Slim navy linen chinos")
    assert codes[:2] == [0, 0]
    assert "is public, so nothing was uploaded" in codes[2]

    for repo in map(hub.repos.pop, ("shop/search", "shop/export", "shop/copying")):
        assert (repo["commits"], repo["private"]) == (1, True)
    accuracy = predictor.model.config.scores["validation"]["chain_accuracy"]
    assert set(hub.repos) == {"shop/command", "shop/open", "shop/method", "shop/trainer"}
    for name, repo in hub.repos.items():
        assert (repo["commits"], repo["private"]) == (1, name != "shop/open")
        assert set(repo["files"]) == {file.name for file in model_folder.glob("[!.]*")}
        assert f"Full-chain accuracy: {100 * accuracy:.2f}%" in repo["files"]["README.md"].decode()
        assert not any(str(model_folder).encode() in file for file in repo["files"].values())
