"""A GitHub on loopback for the real gh, over a real bare repository.

gh speaks plain HTTP to the host `github.localhost`. This server is its proxy for every scheme and
forwards nothing, so gh can reach no other place.
"""

import json
import re
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

HOST = "github.localhost"
SLUG = "ada/sample"


def run(name, conclusion="success"):
    """A check run; with no conclusion it is pending."""
    status = "completed" if conclusion else "in_progress"
    return {"name": name, "status": status, "conclusion": conclusion}


class Hub(HTTPServer):
    def __init__(self, bare):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.bare = bare
        self.pulls, self.issues = [], {}
        self.polls = [[run("test")]]  # the check runs at each look; the last ones stay
        self.past_runs = {}  # by commit, for pull requests merged long ago
        self.statuses = []
        self.falter = []  # "METHOD path-ending": takes effect once, but is answered with a 502
        self.on_poll = lambda: None
        self.refuses_merges = ""
        self.strangers = []  # requests for anything but this repository

    @property
    def environment(self):
        proxy = f"http://127.0.0.1:{self.server_port}"
        proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), proxy)
        return proxies | {"NO_PROXY": "", "no_proxy": "", "GH_HOST": HOST, "GH_TOKEN": "mock"}

    def git(self, *args):
        identity = ("-c", "user.name=GitHub", "-c", "user.email=hub@example.com")
        return subprocess.check_output(
            ["git", "-C", self.bare, *identity, *args], text=True
        ).strip()

    def add_pull(self, head, base="main", **fields):
        number = len(self.pulls) + 1
        pull = {
            "number": number,
            "html_url": f"http://{HOST}/{SLUG}/pull/{number}",
            "state": "open",
            "head": {"ref": head, "sha": f"{number:040}"},
            "base": {"ref": base, "sha": ""},
            "merged_at": None,
        }
        self.pulls.append(pull | fields)
        return self.pulls[-1]

    def squash(self, pull, message="Merged by a person"):
        base, head = pull["base"]["ref"], self._current(pull)["head"]["sha"]
        tree = self.git("merge-tree", "--write-tree", base, head)
        commit = self.git("commit-tree", tree, "-p", base, "-m", message)
        self.git("update-ref", f"refs/heads/{base}", commit)
        pull.update(state="closed", merged_at="2030-01-01T00:00:00Z", merge_commit_sha=commit)
        return commit

    def _current(self, pull):
        if pull["state"] == "open":
            pull["head"]["sha"] = self.git("rev-parse", pull["head"]["ref"])
        return pull

    def answer(self, method, path, query, body):
        """(status, document), or (200, key, items) for a list that comes in pages."""
        match method, path.split("/"):
            case "GET", ["pulls"]:
                head = query.get("head", "").partition(":")[2]
                return 200, [
                    self._current(pull)
                    for pull in reversed(self.pulls)
                    if head in ("", pull["head"]["ref"])
                    and query["state"] in ("all", pull["state"])
                ]
            case "POST", ["pulls"]:
                return 201, self._current(self.add_pull(**body))
            case "GET", ["pulls", number]:
                return 200, self._current(self.pulls[int(number) - 1])
            case "PUT", ["pulls", number, "merge"]:
                pull = self._current(self.pulls[int(number) - 1])
                if self.refuses_merges or pull["state"] != "open":
                    return 405, {"message": self.refuses_merges or "Not mergeable"}
                if (body["sha"], body["merge_method"]) != (pull["head"]["sha"], "squash"):
                    return 409, {"message": "Head branch was modified"}
                message = f"{body['commit_title']}\n\n{body['commit_message']}"
                return 200, {"sha": self.squash(pull, message), "merged": True}
            case "GET", ["commits", commit, "check-runs"]:
                return 200, "check_runs", self.past_runs.get(commit, self.polls[0])
            case "GET", ["commits", _, "status"]:
                self.polls = self.polls[1:] or self.polls
                self.on_poll()
                return 200, "statuses", self.statuses
            case "PATCH", ["issues", number]:
                self.issues[int(number)].update(body)
                return 200, {}
        return 404, {"message": "Not Found"}

    def answer_graphql(self, query, variables):
        if "createIssue" in query:
            number = len(self.issues) + 1
            self.issues[number] = variables["input"]
            issue = {"url": f"http://{HOST}/{SLUG}/issues/{number}"}
            return {"data": {"createIssue": {"issue": issue}}}
        if "query RepositoryInfo" in query:
            if f"{variables['owner']}/{variables['name']}" != SLUG:
                return {"errors": [{"type": "NOT_FOUND", "message": "Could not resolve it"}]}
            owner, name = SLUG.split("/")
            found = {"id": "R1", "name": name, "owner": {"login": owner}, "hasIssuesEnabled": True}
            return {"data": {"repository": found}}
        number = variables["number"]
        if number not in self.issues or f"{variables['owner']}/{variables['repo']}" != SLUG:
            return {"errors": [{"type": "NOT_FOUND", "message": "Could not resolve to an issue"}]}
        url = f"http://{HOST}/{SLUG}/issues/{number}"
        issue = {"__typename": "Issue", "number": number, "url": url} | self.issues[number]
        return {"data": {"repository": {"hasIssuesEnabled": True, "issue": issue}}}


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        hub, url = self.server, urlsplit(self.path)
        body = json.loads(self._body() or "{}")
        if url.netloc == f"api.{HOST}" and url.path == "/graphql":
            return self._reply(200, hub.answer_graphql(body["query"], body["variables"]))
        if url.netloc != f"api.{HOST}" or not (at := re.match(f"/repos/{SLUG}/(.*)", url.path)):
            hub.strangers.append(self.path)
            return self._reply(404, {"message": "Not Found"})
        query = dict(parse_qsl(url.query))
        status, *answer = hub.answer(self.command, at[1], query, body)
        if (call := f"{self.command} {at[1].rpartition('/')[2]}") in hub.falter:
            hub.falter.remove(call)
            return self._reply(502, {"message": "Bad Gateway"})
        if len(answer) == 1:
            return self._reply(status, answer[0])
        (key, items), page, size = answer, int(query.get("page", 1)), int(query["per_page"])
        following = url._replace(query=urlencode(query | {"page": page + 1})).geturl()
        link = f'<{following}>; rel="next"' if len(items) > page * size else ""
        document = {"total_count": len(items), key: items[(page - 1) * size : page * size]}
        return self._reply(200, document, link)

    do_GET = do_POST = do_PUT = do_PATCH = do_CONNECT = _serve

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return data

    def _reply(self, status, document, link=""):
        data = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        if link:
            self.send_header("Link", link)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *args):
        pass
