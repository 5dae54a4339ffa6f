"""Random statements over a few names. Many fail, which is part of what is compared."""

TABLES = ["a", "b", "c"]
SAVEPOINTS = ["s", "t"]
VALUES = ["NULL", "''", "'x;y'", "'é'", "x'00ff'", "0.1", "2.0", "9007199254740993"]
COUNTERS = ["changes()", "total_changes()", "last_insert_rowid()"]
SHAPES = [
    "(id INTEGER PRIMARY KEY, k, v)",
    "(id INTEGER PRIMARY KEY AUTOINCREMENT, k UNIQUE, v)",
    "(id INTEGER PRIMARY KEY, k NOT NULL CHECK (k < 17), v DEFAULT 'd')",
    "(id INTEGER PRIMARY KEY, k REFERENCES a ON DELETE CASCADE, v)",
    "(id INTEGER PRIMARY KEY, k REFERENCES a DEFERRABLE INITIALLY DEFERRED, v)",
    "(id DEFAULT 0, k, v, PRIMARY KEY (k, id)) WITHOUT ROWID",
]
SCHEMA = [
    "CREATE TABLE log(entry)",
    *(f"CREATE TABLE {table}{shape}" for table, shape in zip(TABLES, SHAPES, strict=False)),
]


class Generator:
    def __init__(self, random):
        self.random, self.pick = random, random.choice

    def key(self):
        return self.random.randrange(20)

    def value(self):
        return self.pick([self.key(), self.pick(VALUES), self.pick(COUNTERS)])

    def returning(self):
        return self.pick(["", "", " RETURNING *", " RETURNING k, changes()"])

    def conflict(self):
        return self.pick([""] * 4 + ["OR IGNORE", "OR REPLACE", "OR FAIL", "OR ROLLBACK"])

    def insert(self, table):
        count = self.random.randint(1, 3)
        rows = ", ".join(f"({self.key()}, {self.value()})" for _ in range(count))
        upsert = self.pick(["", "", " ON CONFLICT DO UPDATE SET v = excluded.v"])
        return (
            f"INSERT {self.conflict()} INTO {table}(k, v) VALUES {rows}{upsert}{self.returning()}"
        )

    def update(self, table):
        change = self.pick([f"v = {self.value()}", "k = k + 1"])
        tail = f"WHERE k < {self.key()}{self.returning()}"
        return f"UPDATE {self.conflict()} {table} SET {change} {tail}"

    def delete(self, table):
        return f"DELETE FROM {table} WHERE k % 5 = {self.key() % 6}{self.returning()}"

    def select(self, table):
        return self.pick([f"SELECT * FROM {table}", f"SELECT {', '.join(COUNTERS)}"])

    def trigger(self, table):
        body = self.pick(
            [
                f"INSERT INTO log VALUES ({self.value()}); INSERT INTO log VALUES (changes());",
                f"SELECT CASE WHEN new.k = {self.key()} THEN RAISE(ABORT, 'no') END;",
                f"SELECT RAISE({self.pick(['FAIL', 'ROLLBACK'])}, 'no') WHERE new.k = 3;",
            ]
        )
        event = f"{self.pick(['BEFORE', 'AFTER'])} {self.pick(['INSERT', 'UPDATE'])}"
        return f"CREATE TRIGGER g{self.key() % 4} {event} ON {table} BEGIN {body} END"

    def ddl(self, table):
        return self.pick(
            [
                f"CREATE TABLE IF NOT EXISTS {table}{self.pick(SHAPES)}",
                f"CREATE TABLE IF NOT EXISTS {table}{self.pick(SHAPES)}",
                f"DROP TABLE IF EXISTS {table}" if table != "a" else "DROP VIEW IF EXISTS w",
                f"ALTER TABLE {table} ADD COLUMN x{self.key() % 3} DEFAULT {self.key()}",
                f"CREATE INDEX IF NOT EXISTS {table}_v ON {table}(v)",
                f"DROP TRIGGER IF EXISTS g{self.key() % 4}",
                "CREATE VIEW IF NOT EXISTS w AS SELECT k, count(*) FROM a GROUP BY k",
            ]
        )

    def control(self, in_transaction):
        name = self.pick(SAVEPOINTS)
        if not in_transaction:
            return self.pick(["BEGIN", "BEGIN DEFERRED", "BEGIN IMMEDIATE", f"SAVEPOINT {name}"])
        nested = [f"SAVEPOINT {name}", f"RELEASE {name}", f"ROLLBACK TO {name}"]
        return self.pick(["COMMIT", "COMMIT", "END", "ROLLBACK", *nested, *nested])

    def statement(self, in_transaction):
        if self.random.random() < 0.2:
            return self.control(in_transaction)
        kinds = [self.insert, self.update, self.delete, self.select, self.trigger, self.ddl]
        (kind,) = self.random.choices(kinds, [8, 3, 2, 4, 1, 3])
        return kind(self.pick(TABLES))
