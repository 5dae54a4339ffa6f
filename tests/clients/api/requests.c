/* The kinds of request, and their results. */
#include <math.h>

#include "tests/clients/api/api.h"

void
test_batch(struct mgc_db *db)
{
	const struct mgc_value name = { MGC_TEXT, 3, .bytes = "Ann" };
	const struct mgc_statement batch[] = {
		{ .sql = "CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT)" },
		{ "INSERT INTO t VALUES (9007199254740993, ?)", 0, &name, NULL, 1 },
		{ .sql = "SELECT name, id + 0 FROM t" }
	};
	const struct mgc_result *result = expect(
	    MGC_OK, db, REQUEST(.batch = batch, .batch_count = COUNT(batch), .atomic = true));
	const struct mgc_table *tables = result->tables;

	CHECK(result->table_count == 3 && result->outcome.receipt.committed_statements == 1);
	CHECK(tables[1].rows_changed == 1 && tables[1].inserted);
	CHECK(tables[1].last_insert_rowid == 9007199254740993 && !tables[2].inserted);
	CHECK(tables[2].column_count == 2 && tables[2].columns[1].type == NULL);
	CHECK_TEXT(tables[2].columns[0].type, "TEXT");
	CHECK_TEXT(tables[2].values[0].bytes, "Ann");
}

void
test_prepared(struct mgc_db *db)
{
	struct mgc_outcome outcome;
	struct mgc_db *session = mgc_session(db, &outcome);
	struct mgc_value param = { MGC_INTEGER, .integer = 21 };
	struct mgc_request execute = { MGC_EXECUTE, .name = "twice",
		.statement = { .params = &param, .param_count = 1 } };

	expect(MGC_OK, session,
	    REQUEST(MGC_PREPARE, .name = "twice", SQL("SELECT ? * 2"),
		.arguments = (const char *[]){ "INT64" }, .argument_count = 1));
	CHECK(expect(MGC_OK, session, &execute)->tables->values->integer == 42);
	param.type = MGC_REAL;
	CHECK_TEXT(expect(MGC_SQL, session, &execute)->outcome.code, "PREPARED_PARAMETER_MISMATCH");
	expect(MGC_USAGE, db, &execute);
	expect(MGC_OK, session, REQUEST(MGC_DEALLOCATE, .name = "twice", .timeout_ms = 30000));
	CHECK(
	    expect(MGC_REFUSED, session, &execute)->outcome.receipt.committed == MGC_COMMITTED_NO);

	CHECK(mgc_transaction_state(session) == MGC_TRANSACTION_NONE);
	expect(MGC_OK, session, REQUEST(SQL("BEGIN")));
	CHECK(mgc_transaction_state(session) == MGC_TRANSACTION_OPEN);
	expect(MGC_TIMEOUT, session, REQUEST(SQL(ENDLESS), .timeout_ms = 100));
	CHECK(mgc_transaction_state(session) == MGC_TRANSACTION_FAILED);
	expect(MGC_OK, session, REQUEST(SQL("ROLLBACK")));
	CHECK(mgc_transaction_state(session) == MGC_TRANSACTION_NONE);
	mgc_free(session);
}

void
test_schema(struct mgc_db *db)
{
	expect(MGC_OK, db, REQUEST(MGC_CREATE_VIEW, .name = "v", SQL("SELECT 1;")));
	expect(MGC_SQL, db, REQUEST(MGC_REPLACE_VIEW, .name = "v", SQL("SELEKT 2")));
	expect(MGC_SQL, db, REQUEST(MGC_CREATE_VIEW, .name = "w", SQL("SELECT 1; DROP VIEW v")));
	CHECK(scalar(db, "SELECT * FROM v") == 1);
	expect(MGC_OK, db,
	    REQUEST(MGC_CREATE_VIRTUAL_TABLE, .name = "my \"docs\"", .module = "fts5",
		.arguments = (const char *[]){ "body", "tokenize = 'porter'" },
		.argument_count = 2));
	CHECK(scalar(db,
		  "INSERT INTO 'my \"docs\"' VALUES ('running');"
		  "SELECT count(*) FROM 'my \"docs\"' WHERE body MATCH 'runs'") == 1);
	for (int again = 0; again < 2; again++) {
		expect(MGC_OK, db, REQUEST(MGC_DROP_VIEW, .name = "v"));
		expect(MGC_OK, db, REQUEST(MGC_DROP_VIRTUAL_TABLE, .name = "my \"docs\""));
	}
	CHECK(scalar(db, "SELECT count(*) FROM sqlite_master WHERE name NOT GLOB '*_mg_*'") == 0);
}

void
test_formats(struct mgc_db *db)
{
	struct mgc_request keyed = { SQL("CREATE TABLE t (n)"), .format = MGC_JSON,
		.idempotency_key = "k" };
	const struct mgc_result *result =
	    expect(MGC_OK, db, REQUEST(SQL("SELECT 1 AS n"), .format = MGC_JSON));
	char first[MGC_ID_SIZE];

	CHECK_TEXT(result->body, "[{\"n\":1}]");
	CHECK(result->outcome.receipt.committed == MGC_COMMITTED_NO);
	result = expect(MGC_OK, db,
	    REQUEST(SQL(ROWS(3)), .format = MGC_JSON, .page_rows = 2,
		.projection = (const char *[]){ "n" }, .projection_count = 1));
	CHECK_TEXT(result->body, "[{\"n\":1},{\"n\":2}]");
	result =
	    expect(MGC_OK, db, REQUEST(MGC_NEXT_PAGE, MGC_JSON, .cursor = result->next_cursor));
	CHECK_TEXT(result->body, "[{\"n\":3}]");
	CHECK(result->next_cursor == NULL && result->page_offset == 2 && result->total_rows == 3);
	result = expect(MGC_SQL, db, REQUEST(MGC_NEXT_PAGE, .cursor = "forged"));
	CHECK_TEXT(result->outcome.code, "INVALID_SQL_CURSOR");
	CHECK(mgc_id_parse(expect(MGC_OK, db, &keyed)->outcome.receipt.query_id, first));
	CHECK((result = expect(MGC_OK, db, &keyed))->replayed);
	CHECK_TEXT(result->original_query_id, first);
	result = expect(MGC_OK, db,
	    REQUEST(
		MGC_POST, .name = "/sql", SQL("{\"sql\":\"DROP TABLE t\",\"format\":\"typed\"}")));
	CHECK(result->outcome.receipt.committed == MGC_COMMITTED_YES && result->body != NULL);
}

void
test_bad_requests(struct mgc_db *db)
{
	const struct mgc_value nan = { MGC_REAL, .real = NAN }, two[2] = { 0 };
	const struct mgc_request bad[] = {
		{ 0 },
		{ .statement = { "SELECT 1\0; DROP TABLE t", 23 } },
		{ SQL("SELECT '\xff'") },
		{ .statement = { "SELECT ?", 0, &nan, NULL, 1 } },
		{ .statement = { "SELECT :a", 0, two, (const char *[]){ "a", "a" }, 2 } },
		{ SQL("SELECT 1"), .timeout_ms = -1 },
		{ SQL("SELECT 1"), .query_id = "0123456789abcdef0123456789abcde" },
		{ SQL("SELECT 1"), .format = 99 },
		{ MGC_NEXT_PAGE, .cursor = "c", .read_only = true },
		{ MGC_POST, .name = "/sql HTTP/1.1\r\nX: y" },
	};
	size_t size = 17 << 20;
	char *huge = memset(calloc(size + 1, 1), ' ', size);
	const struct mgc_outcome *outcome;

	for (size_t i = 0; i < COUNT(bad); i++)
		CHECK(
		    expect(MGC_USAGE, db, &bad[i])->outcome.receipt.committed == MGC_COMMITTED_NO);
	outcome = &expect(MGC_REFUSED, db, REQUEST(SQL(huge)))->outcome;
	CHECK_TEXT(outcome->code, "REQUEST_BODY_TOO_LARGE");
	CHECK(outcome->receipt.committed == MGC_COMMITTED_NO);
	free(huge);
	expect(MGC_OK, db,
	    REQUEST(SQL("SELECT 1"), .timeout_ms = INT64_MAX, .transport_timeout_ms = INT64_MAX,
		.max_rows = INT64_MAX, .max_bytes = INT64_MAX));
}

void
test_handles(struct mgc_db *db)
{
	struct mgc_call create = { "POST", "/admin/tenants", .json = "{\"name\":\"acme\"}" };
	struct mgc_outcome outcome;
	struct mgc_db *acme = mgc_tenant(db, "acme", &outcome);

	CHECK(mgc_tenant(db, "../admin", &outcome) == NULL && outcome.kind == MGC_USAGE);
	expect(MGC_REFUSED, acme, REQUEST(SQL("SELECT 1")));
	CHECK(mgc_call(db, &create, NULL, &outcome));
	CHECK(!mgc_call(db, &create, NULL, &outcome) && outcome.http_status == 409);
	CHECK_THAT(strstr(outcome.message, "acme") != NULL, "%s", outcome.message);
	expect(MGC_OK, acme, REQUEST(SQL("CREATE TABLE t (n)")));
	expect(MGC_SQL, db, REQUEST(SQL("SELECT * FROM t")));
	mgc_set_default_timeout(db, 20);
	mgc_set_default_timeout(acme, 600000);
	CHECK(mgc_default_timeout(acme) == 20);
	expect(MGC_TIMEOUT, acme, REQUEST(SQL(ENDLESS)));
	mgc_free(acme);
	mgc_set_default_timeout(db, 0);
	CHECK(scalar(db, "SELECT 1") == 1);
}

/* Prints the ids of a handle's first two queries. */
void
test_ids(struct mgc_db *db)
{
	for (int i = 0; i < 2; i++)
		puts(expect(MGC_OK, db, REQUEST(SQL("SELECT 1")))->outcome.receipt.query_id);
}
