#include "protocol/api/hrana.h"

#include <inttypes.h>

#include "protocol/api/json.h"

#define SQLITE_CODE "SQLITE_"

const char *
mg_hrana_code(enum mg_code code)
{
	switch (code) {
	case MG_SQL_ERROR:
	case MG_NO_SQL_TRANSACTION:
	case MG_SAVEPOINT_NOT_FOUND:
		return "SQLITE_ERROR";
	case MG_CONSTRAINT_FAILED:
		return "SQLITE_CONSTRAINT";
	case MG_NOT_AUTHORIZED:
		return "SQLITE_AUTH";
	case MG_TRANSACTION_CONFLICT:
		return "SQLITE_BUSY";
	case MG_STORAGE_LIMIT_EXCEEDED:
		return "SQLITE_FULL";
	case MG_MEMORY_LIMIT_EXCEEDED:
		return "SQLITE_NOMEM";
	case MG_RESULT_LIMIT_EXCEEDED:
		return "RESPONSE_TOO_LARGE";
	case MG_PREPARED_PARAMETER_MISMATCH:
		return "ARGS_INVALID";
	case MG_SESSION_LOST:
		return "STREAM_EXPIRED";
	default:
		return mg_codes[code < MG_NCODES ? code : MG_QUERY_FAILED].name;
	}
}

json_t *
mg_hrana_error(const char *code, const char *message, const struct mg_receipt *receipt)
{
	uint32_t commits = receipt != NULL ? receipt->committed_statements : 0;
	MG_AUTO_BUFFER text = { 0 };

	if (strncmp(code, SQLITE_CODE, strlen(SQLITE_CODE)) == 0)
		mg_buffer_puts(&text, "SQLite error: ");
	mg_buffer_puts(&text, message);
	if (commits > 0)
		mg_buffer_printf(&text, "; this request has already COMMITTED %" PRIu32 " %s",
		    commits, commits == 1 ? "write, which stands" : "writes, which stand");
	if (text.failed)
		return NULL;
	return json_pack("{soss}", "message", mg_json_text(text.data), "code", code);
}
