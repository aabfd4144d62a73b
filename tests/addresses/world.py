"""A made-up extract: a town in each of several countries, with every house at a known place."""

from xml.sax.saxutils import quoteattr

# Each town's postcode, and its streets. They lie 220 m apart, with a house every 15 m.
TOWNS = {
    "Oberdorf": ("91001", "Hauptstraße|Mühlweg|Am Rain|St.-Georgen-Straße|Bergstraße|Birkenstraße"),
    "Unterdorf": ("91002", "Hauptstraße|Straße des 17. Juni"),
    "Northport": ("NP1 4AB", "Quay Road|St John's Street|North Mill Lane|5th Avenue|Church Road"),
    "Belleville": ("45100", "Rue de l'Église|Avenue du Général Leclerc|Boulevard Saint-Michel"),
    "Villanueva": ("28500", "Calle Mayor|Avenida de la Constitución|Plaza de España"),
    "Montalto": ("00187", "Via Giuseppe Garibaldi|Corso Italia|Piazza San Marco|Via della Scala"),
    "Oudewater": ("3421 AB", "Kerkstraat|Burgemeester de Withlaan|Van Goghplein|Oude Gracht"),
    "Vila Nova": ("90010-220", "Rua 24 de Outubro|Avenida Doutor Paulo Franco|Rua São João|Beco 5"),
    "Järvelä": ("00120", "Annankatu|Pohjoinen Rautatie|Kauppakuja"),
}
NUMBERS = [*range(1, 13), 16]
STREETS = [(town, street) for town, (_, streets) in TOWNS.items() for street in streets.split("|")]


def position(town, street, number):
    """Towns lie 11 km apart."""
    row = TOWNS[town][1].split("|").index(street)
    return 0.1 * list(TOWNS).index(town) + 0.002 * row + 1, 20 + 0.000135 * number


class Extract:
    def __init__(self):
        self.nodes, self.ways, self.relations = [], [], []

    def node(self, place, /, **tags):
        start = f'<node id="{len(self.nodes) + 1}" lat="{place[0]:.7f}" lon="{place[1]:.7f}">'
        self.nodes.append(f"{start}{_tags(tags)}</node>")
        return len(self.nodes)

    def way(self, *nodes, **tags):
        numbers = [each if isinstance(each, int) else self.node(each) for each in nodes]
        refs = "".join(f'<nd ref="{number}"/>' for number in numbers)
        self.ways.append(f'<way id="{len(self.ways) + 1}">{refs}{_tags(tags)}</way>')
        return len(self.ways)

    def relation(self, kind, ref, role, **tags):
        member = f'<member type="{kind}" ref="{ref}" role="{role}"/>'
        number = len(self.relations) + 1
        self.relations.append(f'<relation id="{number}">{member}{_tags(tags)}</relation>')

    def save(self, path):
        parts = ['<osm version="0.6">', *self.ways, *self.nodes, *self.relations, "</osm>"]
        path.write_text("\n".join(parts), encoding="utf-8")
        return path


def _tags(tags):
    keys = {key: key.replace("addr_", "addr:").replace("name_", "name:") for key in tags}
    return "".join(f'<tag k="{keys[key]}" v={quoteattr(str(tags[key]))}/>' for key in tags)


def write_world(path):
    world = Extract()
    for town, street in STREETS:
        ends = position(town, street, 0), position(town, street, 40)
        other = {"name_sv": "Annegatan"} if street == "Annankatu" else {}
        world.way(*ends, highway="residential", name=street, **other)
        own = {"addr_street": street, "addr_city": town, "addr_postcode": TOWNS[town][0]}
        extra = {"30-34": 32, "12b": 13.5} if town == "Oberdorf" else {}
        for label, number in ({n: n for n in NUMBERS} | extra).items():
            world.node(position(town, street, number), addr_housenumber=label, **own)
    world.way((1.0, 20.02), (1.0, 20.03), highway="residential", name="Feldweg")
    return world.save(path)
