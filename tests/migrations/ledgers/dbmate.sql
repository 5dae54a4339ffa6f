PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE IF NOT EXISTS "schema_migrations" (version varchar(128) primary key);
INSERT INTO schema_migrations VALUES('01');
INSERT INTO schema_migrations VALUES('03');
CREATE TABLE a(x);
CREATE TABLE c(x);
COMMIT;
