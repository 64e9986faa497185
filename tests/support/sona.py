"""A stand-in for SONA: it sends a student to the study, and gives credit to one who comes back."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

EXPERIMENT = {"experiment_id": "412", "credit_token": "9185d436e5f94b1581b0918162f6d7e8"}


class Sona(BaseHTTPRequestHandler):
    def do_GET(self):
        address, pool = urlsplit(self.path), self.server
        query = dict(parse_qsl(address.query))
        code = query.pop("survey_code", None)
        if address.path == "/take_part":
            pool.signed_up.add(code)
            self.reply(302, Location=pool.study_url.replace("%SURVEY_CODE%", code))
        elif address.path != "/webstudy_credit.aspx" or query != EXPERIMENT:
            self.reply(403, "Invalid experiment_id or credit_token.")
        elif code not in pool.signed_up or code in pool.credited:
            self.reply(403, "No credit given.")
        else:
            pool.credited.append(code)
            self.reply(200, "Web study credit successfully granted.")

    def reply(self, status, text="", **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "text/html", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *details):
        pass


@contextmanager
def sona():
    """Set its `study_url`, and send a student to `url`/take_part?survey_code=CODE."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Sona) as pool:
        pool.url, pool.signed_up, pool.credited = f"http://127.0.0.1:{pool.server_port}", set(), []
        query = "&".join(f"{name}={value}" for name, value in EXPERIMENT.items())
        pool.completion_url = f"{pool.url}/webstudy_credit.aspx?{query}&survey_code={{id}}"
        threading.Thread(target=pool.serve_forever, args=(0.01,)).start()
        try:
            yield pool
        finally:
            pool.shutdown()
