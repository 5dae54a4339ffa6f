"""Two tenants differ only in denied data. Any read of a scoped token must get one answer."""

import random

from client import Client
from scopes import scoped

READS = 200
NAMES = ["a", "b", "c", "d", "e"]
WORDS = ["0", "1", "2", "3", "7", "NULL", "'x'", "'y'", "'x y'", "-9223372036854775808"]
TABLES = ["t0", "t1", "t2", "t3"]
VIRTUAL = {"search": "fts5", "older": "fts4"}
OTHERS = """sqlite_schema sqlite_stat1 sqlite_sequence search_data search_idx older_segdir
    older_stat terms dbstat pragma_page_count pragma_freelist_count pragma_integrity_check
    pragma_table_list pragma_foreign_key_check pragma_max_page_count""".split()


class World:
    """A random schema with its rules. Every table has the same names, so that joins match."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        pick, sample = self.random.choice, self.random.sample
        self.denied = {table: sample(NAMES, pick([1, 1, 2])) for table in TABLES[:2]}
        self.denied |= {"t2": [], "t3": ["id", *NAMES]}
        self.columns = {}
        self.indexes = {}
        self.tables = [sql for table in TABLES for sql in self.table(table)]
        self.later = [f"CREATE TABLE later({', '.join(NAMES)}, seq, rootpage, stat, term)"]
        self.columns["later"] = NAMES
        for name, module in VIRTUAL.items():
            self.columns[name] = sample(NAMES, 2)
            self.later += [
                f"CREATE VIRTUAL TABLE {name} USING {module}"
                f"({', '.join(self.columns[name])}, content={pick(['t0', 't2', 't3'])})",
                f"INSERT INTO {name}({name}) VALUES ('rebuild')",
            ]
        self.later.append("CREATE VIRTUAL TABLE terms USING fts5vocab(search, row)")
        for view in "v0", "v1":
            names = sample(NAMES, 2)
            source = pick(["t0", "t1", "t2", f"t2 JOIN t0 USING ({', '.join(sample(NAMES, 2))})"])
            listed = ", ".join(f"{source[:2]}.{name}" for name in names)
            self.later.append(f"CREATE VIEW {view} AS SELECT {listed} FROM {source}")
            self.columns[view] = names
        self.later += pick([[], ["ANALYZE"], ["ANALYZE"]])

    def table(self, name):
        pick, sample = self.random.choice, self.random.sample
        columns = [*NAMES, f"g AS ({pick(NAMES)} || '') {pick(['VIRTUAL', 'STORED'])}"]
        key, end = (
            ("INTEGER PRIMARY KEY AUTOINCREMENT", "")
            if name != "t1"
            else pick(
                [("INTEGER PRIMARY KEY", ""), ("PRIMARY KEY", ""), ("PRIMARY KEY", "WITHOUT ROWID")]
            )
        )
        columns.append(f"id {key}")
        self.random.shuffle(columns)
        self.columns[name] = ["id", "g", *NAMES]
        yield f"CREATE TABLE {name}({', '.join(columns)}) {end}"
        self.indexes[name] = [f"{name}_{number}" for number in range(4)]
        for index in self.indexes[name]:
            parts = [
                pick(["{}", "{}", "{} DESC", "length({})"]).format(column)
                for column in sample([*NAMES, "g"], pick([1, 2, 2, 3]))
            ]
            partial = pick(["", "", f"WHERE {pick(NAMES)} > 1", f"WHERE {pick(NAMES)} NOT NULL"])
            yield f"CREATE INDEX {index} ON {name}({', '.join(parts)}) {partial}"

    def script(self, seed, twin):
        """The second twin's denied values are few, so that its statistics differ too."""
        public, private = random.Random(seed), random.Random(f"{seed} {twin}")
        secrets = WORDS if twin == 0 else private.sample(WORDS, 2)

        def value(table, name):
            return private.choice(secrets) if name in self.denied[table] else public.choice(WORDS)

        inserts = []
        for table in TABLES:
            count = 3 + 300 * twin if table == "t3" else public.choice([6, 40])
            rows = "), (".join(
                ", ".join([str(3 * row + 1), *(value(table, name) for name in NAMES)])
                for row in range(count)
            )
            inserts.append(f"INSERT INTO {table}(id, {', '.join(NAMES)}) VALUES ({rows})")
        guesses = "INSERT INTO later VALUES (1, 1, 1, 1, 1, 7, 9, '3 3', 'x')"
        return ";".join([*self.tables, *inserts, *self.later, guesses])

    def rules(self):
        if self.random.random() < 0.5:
            columns = [f"{table}.{name}" for table in TABLES[:2] for name in self.denied[table]]
            return {"deny": ["t3", *columns]}
        allowed = [
            f"{table}.{name}"
            for table in TABLES[:2]
            for name in self.columns[table]
            if name not in self.denied[table]
        ]
        return {"allow": [*allowed, "t2", "later", "v0", "v1", "terms", *VIRTUAL]}

    def column(self, sources):
        """Mostly one that may be read: a statement that is refused shows little."""
        alias, table = self.random.choice(sources)
        names = self.columns[table] + ["rowid"] * (table in ("t0", "search"))
        if self.random.random() < 0.93:
            names = [name for name in names if name not in self.denied.get(table, [])] or names
        return f"{alias}.{self.random.choice(names)}"

    def source(self, alias):
        pick = self.random.choice
        table = pick(["t0", "t1"] * 6 + ["t2"] * 3 + list(self.columns))
        hint = (
            pick([""] * 15 + [f"INDEXED BY {pick(self.indexes[table])}"]) if table in TABLES else ""
        )
        return (alias, table), f"{table} {alias} {hint}"

    def condition(self, sources, depth):
        pick, column = self.random.choice, self.column(sources)
        forms = [
            lambda: (
                f"{column} {pick(['=', '=', '>', '<=', 'IS', 'IS NOT'])} {pick(WORDS + ['?1'])}"
            ),
            lambda: f"{column} = {self.column(sources)}",
            lambda: f"{column} IN (1, 2, 'x')",
            lambda: pick(["length({}) = 1", "abs({}) > 1", "{} NOT NULL", "{} > 1"]).format(column),
        ]
        if depth > 0:
            table, joint = pick(TABLES), pick([" AND ", " OR "])
            inner = f"SELECT {self.column([('s', table)])} FROM {table} s"
            forms += [
                lambda: f"({joint.join(self.condition(sources, depth - 1) for _ in range(2))})",
                lambda: f"{column} {pick(['IN', 'NOT IN'])} ({inner})",
                lambda: f"EXISTS ({self.select(depth - 1)})",
            ]
        return pick(forms)()

    def select(self, depth):
        pick = self.random.choice
        source, text = self.source(f"p{depth}")
        sources = [source]
        if self.random.random() < 0.5:
            source, joined = self.source(f"q{depth}")
            sources.append(source)
            equal = " = ".join(self.column([side]) for side in sources)
            kind = pick(["", "", "LEFT", "RIGHT", "FULL", "CROSS"])
            text += pick(
                [
                    f" NATURAL {kind} JOIN {joined}",
                    f" {kind} JOIN {joined} USING ({pick(NAMES)})",
                    f" {kind} JOIN {joined} USING ({pick(NAMES)})",
                    f" {kind} JOIN {joined} ON {equal}",
                ]
            )
        if self.random.random() < 0.6:
            text += f" WHERE {self.condition(sources, depth)}"
        one, other = self.column(sources), self.column(sources)
        return pick(
            [
                f"SELECT {one} FROM {text}",
                f"SELECT {one} FROM {text} LIMIT 1",
                f"SELECT DISTINCT {one} FROM {text}",
                f"SELECT {one} FROM {text} ORDER BY {other} {pick(['', 'DESC'])}",
                f"SELECT group_concat({one}) FROM {text} GROUP BY {other}",
                f"SELECT {pick(['min', 'max'])}({one}) || {other} FROM {text}",
                f"SELECT row_number() OVER (ORDER BY {one}) || {other} FROM {text}",
                f"SELECT {pick(['count(*)', 'count(*)', '*', pick(NAMES)])} FROM {text}",
            ]
        )

    def read(self):
        pick = self.random.choice
        table, search = pick(TABLES), pick(list(VIRTUAL))
        if self.random.random() < 0.85:
            return pick(
                ["{}"] * 6
                + [
                    "EXPLAIN QUERY PLAN {}",
                    "WITH t2 AS MATERIALIZED (SELECT * FROM main.t2) {}",
                    "CREATE TEMP TABLE copy AS {}; SELECT * FROM copy",
                ]
            ).format(self.select(1))
        copy = self.tables[5 * TABLES.index(table)].replace(f"TABLE {table}", "TEMP TABLE copy")
        return pick(
            [
                f"SELECT * FROM {pick(OTHERS)}",
                f"SELECT count(*) FROM later NATURAL JOIN {pick(OTHERS)}",
                f"SELECT rowid FROM {search} WHERE {search} MATCH 'x'",
                f"EXPLAIN SELECT {pick(NAMES)} FROM later",
                f"{copy}; INSERT INTO copy SELECT * FROM {table}; SELECT * FROM copy",
            ]
        )


def answer(client, sql):
    got = client.sql(sql, **({"params": [1]} if "?1" in sql else {}))
    if got.status == 200:
        return got.json
    return got.json["error"]["code"], got.json["error"]["message"]


def compare(seed):
    """Returns how many reads were answered, and whether one would have told an admin more."""
    world = World(seed)
    names = [f"twin{seed}-{twin}" for twin in (0, 1)]
    wanted = {"names": names, "settings": {"queries_per_worker": 1 if seed % 4 == 1 else 1000}}
    assert Client().call("POST", "/admin/tenants", wanted).status == 200
    admins, rules = [Client(tenant=name) for name in names], world.rules()
    for twin, admin in enumerate(admins):
        admin.rows(world.script(seed, twin), atomic=True)
    agents = [scoped(name, **rules) for name in names]
    answered, telling = 0, False
    for _ in range(READS):
        sql = world.read()
        first, second = (answer(agent, sql) for agent in agents)
        assert first == second, (seed, rules, sql, first, second, world.tables)
        assert isinstance(first, list) or first[0] in ("NOT_AUTHORIZED", "SQL_ERROR"), (sql, first)
        answered += isinstance(first, list)
        if isinstance(first, list) and not telling:
            telling = answer(admins[0], sql) != answer(admins[1], sql)
    return answered, telling


def agree(*seeds):
    answered, telling = zip(*(compare(int(seed)) for seed in seeds), strict=True)
    assert sum(answered) > READS * len(seeds) // 4 and any(telling), (answered, telling)
