"""Seeded values, and the means to compare them exactly."""

import os
import random
import struct
import subprocess

HERE = os.path.dirname(__file__)
CHARACTERS = 'abcdefgh "\\/\b\f\n\r\t\0\x01\x1f\x7fé\u2028€😀'
rng = random.Random(7)


def small_integer():
    return rng.getrandbits(rng.randrange(1, 54)) * rng.choice([1, -1])


def large_integer():
    return rng.choice([-(2**63), 2**63 - 1, 2**53 + 1, rng.getrandbits(63)])


def real():
    edges = [0.0, -0.0, 3.0, 1e-4, 9.9e-5, 2.0**53, 2.0**53 + 2, 1e21, 5e-324, 1e999, -1e999]
    (any_bits,) = struct.unpack("d", rng.randbytes(8))
    plain = round(rng.uniform(-1000, 1000), rng.randrange(6))
    return rng.choice([rng.choice(edges), any_bits if any_bits == any_bits else 0.5, plain])


def text():
    return "".join(rng.choices(CHARACTERS[: rng.choice([8, 99])], k=rng.randrange(30)))


def blob():
    return rng.randbytes(rng.randrange(12))


def null():
    return None


def exact(values):
    """Tells 1 from 1.0, and 0.0 from -0.0."""
    return [repr(value) for value in values]


def untag(value):
    if type(value) is not dict:
        return value
    ((tag, spelling),) = value.items()
    return {"int": int, "real": float, "blob": bytes.fromhex}[tag](spelling)


def as_json(value):
    """What the json format makes of a value."""
    if type(value) is bytes:
        return value.hex()
    return {1e999: "Infinity", -1e999: "-Infinity"}.get(value, value)


def store(client, table, columns):
    """Creates a table of untyped columns c0, c1 ... that hold these lists."""

    def tagged(value):
        if type(value) is bytes:
            return {"blob": value.hex()}
        return {"real": as_json(value)} if value in (1e999, -1e999) else value

    names = ", ".join(f"c{i}" for i in range(len(columns)))
    client.rows(f"CREATE TABLE {table}({names})")
    rows = list(zip(*columns, strict=True))
    for start in range(0, len(rows), 500):
        some = rows[start : start + 500]
        marks = ", ".join([f"({', '.join('?' * len(columns))})"] * len(some))
        params = [tagged(value) for row in some for value in row]
        client.rows(f"INSERT INTO {table} VALUES {marks}", params=params)


def node(script, *contents):
    """Runs a script of this folder on files with these contents; returns its lines."""
    paths = [f"{os.environ['BATS_TEST_TMPDIR']}/input{i}" for i in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        with open(path, "wb") as file:
            file.write(content)
    return subprocess.check_output(["node", f"{HERE}/{script}", *paths]).splitlines()
