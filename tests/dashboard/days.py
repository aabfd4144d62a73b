"""Small files of stops for the dashboard's tests."""

from roundsman.dashboard.document.session import Session
from roundsman.dashboard.document.table import Source


def city(lat, lon, size=24, prefix="S"):
    """A depot, and stops of weight 5 and volume 1 around it."""
    offsets = [((n * 37 % 41 - 20) / 500, (n * n % 43 - 21) / 400) for n in range(size)]
    rows = [
        f"{prefix}{n},{lat + north:.4f},{lon + east:.4f},5,1,k{n % 2}"
        for n, (north, east) in enumerate(offsets, start=1)
    ]
    return "\n".join(["id,lat,lon,weight,volume,kind", f"depot,{lat},{lon},,,", *rows, ""]).encode()


FRIDAY, OTHER_CITY = city(51.5, -0.1), city(53.8, -1.55, 12)
LATE = b"id,lat,lon,weight,volume,kind\nL1,51.52,-0.11,5,1,k0\n"


def friday(data=FRIDAY, **settings):
    session = Session()
    session.open(Source("friday.csv", data))
    session.update({"vehicles": 3, "capacity": 50.0, "iterations": 100, "threads": 1, **settings})
    return session


def mend(session, kind, details):
    session.change(kind, session.document.mended(kind, details))
