"""A payload read back, as the browser reads it."""

import json

import numpy as np


def unpack(payload):
    length = int.from_bytes(payload[16:20], "little")

    def revive(value):
        if "$array" not in value:
            return value
        kind, offset, size = value["$array"]
        assert (20 + length + offset) % 4 == 0
        return np.frombuffer(payload, kind, size, 20 + length + offset)

    return json.loads(payload[20 : 20 + length], object_hook=revive)
