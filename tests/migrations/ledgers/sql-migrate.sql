PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE IF NOT EXISTS "gorp_migrations" ("id" varchar(255) not null primary key, "applied_at" datetime);
INSERT INTO gorp_migrations VALUES('01_a.sql','2027-01-02 15:16:50.513438336+00:00');
INSERT INTO gorp_migrations VALUES('02_c.sql','2027-01-02 15:16:50.524266887+00:00');
CREATE TABLE a(x);
CREATE TABLE c(x);
COMMIT;
