"""Write ``food_bank.xlsx`` again: ``python sample_data/generate_food_bank.py``.

The addresses are those of ``helsinki.csv``. The people, their numbers and their notes are made up.
"""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent
FIRST_NAMES = "Aino Eero Helmi Ilmari Kaisa Lauri Maija Onni Saara Toivo Amina Yusuf Olga Minh"
SURNAMES = "Esimerkki Mallinen Kuvitelma Satunen Tarinainen Keksitty Leikkinen Arvailu"
NOTES = ["", "", "", "Door code 0000", "Ring twice", "No lift", "Call first", "Gluten-free bag"]
CLIENTS = 48
# Left for the review: a street of two kinds, and a number that the street does not have.
DOUBTFUL = ["Postik. 1", "Fabianinkatu 77"]


def as_typed(address: str, random: np.random.Generator) -> str:
    """An address as a volunteer might take it down."""
    flat = f" {random.choice(list('ABC'))} {random.integers(1, 40)}" * address[-1].isdigit()
    ways = [
        address + flat,
        f"{address} as. {random.integers(1, 40)}",
        address.lower().replace("ö", "o").replace("ä", "a"),
        address.replace("katu ", "k. ").replace("tie ", "t. "),
        address[:4] + address[5:],
    ]
    return str(random.choice(ways, p=[0.5, 0.2, 0.1, 0.14, 0.06]))


def sheets() -> dict[str, pd.DataFrame]:
    random = np.random.default_rng(3)
    mapped = pd.read_csv(FOLDER / "helsinki.csv")["address"].dropna()
    known = mapped[mapped.str.fullmatch(r"\D+ \d+")].tolist()
    depot, homes, own = known[2], known[-4:], known[3 : 3 + CLIENTS - len(DOUBTFUL)]
    names = [f"{first} {last}" for first in FIRST_NAMES.split() for last in SURNAMES.split()]
    clients = pd.DataFrame(
        {
            "id": [f"C{number}" for number in range(1, CLIENTS + 1)],
            "name": random.choice(names, CLIENTS, replace=False),
            "address": [*(as_typed(address, random) for address in own), *DOUBTFUL],
            "town": "Helsinki",
            "phone": [f"+358 00 555 01{number:02}" for number in range(CLIENTS)],
            "bags": random.integers(1, 4, CLIENTS),
            "notes": random.choice(NOTES, CLIENTS),
        }
    )
    pantry = pd.DataFrame([{"id": "depot", "name": "The food bank", "address": depot}])
    volunteers = pd.DataFrame(
        {
            "name": ["Anni", "Jussi", "Leila", "Pekka"],
            "capacity": [30, 30, 25, 25],
            "start": "depot",
            "end": [f"{home}, Helsinki" for home in homes],
        }
    )
    return {"Clients": pd.concat([pantry, clients])[clients.columns], "Volunteers": volunteers}


if __name__ == "__main__":
    with pd.ExcelWriter(FOLDER / "food_bank.xlsx", engine="xlsxwriter") as workbook:
        for title, table in sheets().items():
            table.to_excel(workbook, sheet_name=title, index=False)
