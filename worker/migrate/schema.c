#include "worker/migrate/schema.h"

#include "protocol/api/json.h"
#include "protocol/text/lexer.h"
#include "worker/db/sql.h"
#include "worker/job.h"
#include "worker/migrate/ledger.h"

static void
spell_plainly(struct mg_buffer *out, const char *sql, size_t length)
{
	struct mg_lexer lexer = { sql, sql + length };
	struct mg_token token;

	out->length = 0;
	while ((token = mg_lexer_next(&lexer)).kind != MG_TOKEN_END) {
		bool quoted = token.kind == MG_TOKEN_NAME && !token.unclosed;
		size_t start = out->length;

		mg_buffer_add(out, token.text + quoted, token.length - (quoted ? 2 : 0));
		for (size_t i = start; token.kind != MG_TOKEN_STRING && i < out->length; i++)
			if (out->data[i] >= 'A' && out->data[i] <= 'Z')
				out->data[i] |= 0x20;
		mg_buffer_add(out, "", 1);
	}
}

static bool
add_object(json_t *schema, sqlite3_stmt *row, struct mg_buffer *scratch)
{
	const char *name = (const char *)sqlite3_column_text(row, 0);
	const char *sql = (const char *)sqlite3_column_text(row, 1);
	struct mg_id hash;
	json_t *key;
	bool ok;

	if (name == NULL || sql == NULL || (key = mg_json_text(name)) == NULL)
		return false;
	spell_plainly(scratch, sql, strlen(sql));
	hash = mg_id_hash(scratch->length > 0 ? scratch->data : "", scratch->length);
	ok = !scratch->failed &&
	    json_object_set_new(schema, json_string_value(key), mg_json_id(&hash)) == 0;
	json_decref(key);
	return ok;
}

bool
schema_describe(struct worker *worker, json_t *answer)
{
	struct mg_buffer scratch = { 0 };
	enum sql_step step = SQL_FAILED;
	json_t *schema = json_object();
	sqlite3_stmt *row;

	if (json_object_set_new(answer, "schema", schema) != 0)
		return job_fail_memory(worker);
	row = sql_prepare(worker,
	    "SELECT type || ' ' || lower(name), sql FROM main.sqlite_master "
	    "WHERE sql IS NOT NULL AND " TENANT_OBJECT " ORDER BY 1");
	while (row != NULL && (step = sql_step(worker, row)) == SQL_ROW &&
	    (add_object(schema, row, &scratch) || job_fail_memory(worker)))
		continue;
	sqlite3_finalize(row);
	mg_buffer_free(&scratch);
	return step == SQL_DONE;
}
