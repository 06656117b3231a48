"""Answers of the batch API that Gitea cannot be made to give."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.commands import cli, git


@pytest.fixture
def check_with_answer(entry):
    def check(code):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["objects"]
                self.send_response(200)
                self.end_headers()
                error = {"code": code, "message": "over its data quota"}
                self.wfile.write(json.dumps({"objects": [{**one, "error": error} for one in asked]}).encode())

        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            git(entry, "remote", "add", "origin", f"http://127.0.0.1:{server.server_port}/entry.git")
            try:
                return cli("check", "-C", entry, "--remote", "origin")
            finally:
                server.shutdown()

    return check


@pytest.mark.parametrize("code", [404, 410])
def test_absent(check_with_answer, code):
    assert check_with_answer(code).errors == {"lfs-object-not-pushed"}


@pytest.mark.parametrize("code", [403, 422, 509])
def test_refused_is_not_absent(check_with_answer, code):
    result = check_with_answer(code)
    assert result.code == 3 and f"{code} over its data quota" in result.json["error"]["message"]
