-- A small shop: 200 customers and 20,000 orders, the same on every run.
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, city TEXT NOT NULL);
CREATE TABLE orders (
	id INTEGER PRIMARY KEY,
	customer INTEGER NOT NULL REFERENCES customers,
	cents INTEGER NOT NULL CHECK (cents > 0)
);

WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200)
INSERT INTO customers
SELECT i, 'Customer ' || i, '["Lisbon", "Nairobi", "Osaka", "São Paulo"]' ->> (i % 7 % 4) FROM n;

WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
INSERT INTO orders SELECT i, 1 + i * 37 % 200, 500 + i * 7919 % 9500 FROM n;
