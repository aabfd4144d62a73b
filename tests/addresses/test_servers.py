"""Mocks of Nominatim and Photon on loopback, which answer as their manuals say."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import pytest

import roundsman
from roundsman.addresses import servers
from roundsman.errors import InputError
from roundsman.project import Project, project_bytes
from roundsman.settings import Settings

HOUSES = [("Hauptstraße", "7", "Oberdorf", 1.0), ("Hauptstraße", "7", "Unterdorf", 1.1)]
HOUSES += [("Mühlweg", "3", "Oberdorf", 1.002), ("Feldweg", None, "Oberdorf", 1.004)]


def nominatim(street, number, town, lat):
    parts = {"road": street, "village": town} | ({"house_number": number} if number else {})
    kind = {"category": "building", "type": "yes"} if number else {"category": "highway"}
    return {"lat": str(lat), "lon": "20.0", "osm_type": "way", "address": parts, **kind}


def photon(street, number, town, lat):
    house, road = {"street": street, "housenumber": number}, {"name": street, "osm_key": "highway"}
    point = {"type": "Point", "coordinates": [20.0, lat]}
    return {
        "type": "Feature",
        "geometry": point,
        "properties": {"city": town, **(house if number else road)},
    }


class Mock(BaseHTTPRequestHandler):
    """Gives every house whose street starts as the question does, whatever its number and town."""

    def do_GET(self):
        url, server = urlsplit(self.path), self.server
        asked = dict(parse_qsl(url.query))
        near = [
            h
            for h in HOUSES
            if h[0][:4].lower() == asked["q"][:4].lower() and "OG" not in asked["q"]
        ]
        status, body = 404, "Not found"
        if url.path == f"/geo/{server.service}":
            server.asked.append(asked["q"])
            status, body = 200, [nominatim(*house) for house in near]
            if server.service == "api":
                body = {"type": "FeatureCollection", "features": [photon(*house) for house in near]}
                status = 200 if asked.keys() <= {"q", "limit", "lang"} else 400
            elif asked["addressdetails"] != "1" or "json" not in asked["format"]:
                status = 400
            if "python" in self.headers["User-Agent"] or int(asked["limit"]) > 40:
                status = 403
        status, body = server.troubles.pop(0) if server.troubles else (status, body)
        self.send_response(status)
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(servers, "RETRY", servers.RETRY.new(backoff_factor=0))
    with HTTPServer(("127.0.0.1", 0), Mock) as mock:
        mock.service, mock.asked, mock.troubles = "search", [], []
        mock.address = f"http://me:secret@127.0.0.1:{mock.server_port}/geo/"
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        mock.shutdown()


def locate(address, *texts):
    return roundsman.locate(pd.DataFrame({"address": texts}), addresses=address)


@pytest.mark.parametrize("service", ["search", "api"])
def test_a_servers_answers_are_judged_and_not_taken_on_trust(server, service):
    server.service = service
    wanted = {
        "Hauptstr. 7, Unterdorf": "house",
        "Mühlweg 3, 2. OG, Oberdorf": "house",
        "Feldweg 9, Oberdorf": "street",
        "Hauptstraße 7": "ambiguous",
        "Mühlweg 5, Oberdorf": "ambiguous",
        "Mühlweg 3, Berlin": "ambiguous",
        "Mühlenallee 3 & q=x, Oberdorf": "none",
        "Nirgendwo 1": "none",
    }
    found = locate(server.address, *wanted)
    assert found["match"].tolist() == list(wanted.values())
    assert found["lat"].dropna().tolist() == [1.1, 1.002, 1.004]
    assert set(server.asked) == {*wanted, "Mühlweg 3, Oberdorf"}


def test_several_days_ask_once_for_each_address_and_a_project_names_no_server(server):
    days = b"id;address;date\nA;Muehlweg 3;2026-05-04\nB;Feldweg 1;2026-05-04\n"
    days += b"C;FELDWEG  1;2026-05-05\nD;Feldweg 1;2026-05-06\nE;Feldweg 1;2026-05-07\n"
    stops = roundsman.read_stops(days.replace(b"Mue", "Mü".encode()), addresses=server.address)
    assert (len(server.asked), len(stops), len(stops.days)) == (2, 5, 4)
    assert stops.customers.tolist() == [0, 1, 1, 1, 1]
    assert b"127.0.0.1" not in project_bytes(Project(stops, Settings()))


def test_a_busy_server_is_asked_again(server):
    server.troubles = [(429, ""), (503, "")]
    assert locate(server.address + "search", "Mühlweg 3")["match"].tolist() == ["house"]


def test_a_public_server_is_asked_once_a_second(server, monkeypatch):
    pauses = []
    monkeypatch.setattr(servers.time, "sleep", pauses.append)
    locate(server.address, "Mühlweg 3")
    monkeypatch.setattr(servers, "_PUBLIC_HOSTS", ("127.0.0.1",))
    locate(server.address, "Mühlweg 3", "Feldweg 1")
    assert pauses == [0, 1, 1]


@pytest.mark.parametrize(
    ("trouble", "message"),
    [
        ((429, ""), "refuses to answer .status 429.*usage policy"),
        ((403, b"<html>Access blocked</html>"), "refuses to answer"),
        ((500, {"error": {"code": 500, "message": "Internal"}}), "status 500"),
        ((404, ""), "status 404"),
        ((200, b"<html>It works</html>"), "not answer as Nominatim or Photon"),
        ((200, {"error": "no"}), "not answer as Nominatim or Photon"),
        ((200, [nominatim("Mühlweg", "3", "Oberdorf", 99)]), "not answer as Nominatim or Photon"),
    ],
)
def test_a_servers_fault_is_an_error_and_no_row_that_was_not_found(server, trouble, message):
    server.troubles = [trouble] * 5
    with pytest.raises(InputError, match=message) as caught:
        locate(server.address, "Mühlweg 3")
    assert "secret" not in str(caught.value)


def test_a_server_that_hangs_up(server, monkeypatch):
    monkeypatch.setattr(Mock, "do_GET", lambda _: None)
    with pytest.raises(InputError, match=r"server at 127\.0\.0\.1:\d+ does not answer"):
        locate(server.address, "Mühlweg 3")
