#include "tools/libmg/outcome.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "protocol/count.h"

const char *
mgc_kind_name(enum mgc_kind kind)
{
	static const char *const names[] = {
		[MGC_OK] = "ok",
		[MGC_CANCELLED] = "cancelled",
		[MGC_TIMEOUT] = "timeout",
		[MGC_ID_CONFLICT] = "id_conflict",
		[MGC_TRANSACTION_ABORTED] = "transaction_aborted",
		[MGC_RESULT_LIMIT] = "result_limit",
		[MGC_SERIALIZATION] = "serialization",
		[MGC_COMMIT_OUTCOME] = "commit_outcome",
		[MGC_OUTCOME_UNKNOWN] = "outcome_unknown",
		[MGC_UNSUPPORTED] = "unsupported",
		[MGC_TRANSPORT] = "transport",
		[MGC_SQL] = "sql",
		[MGC_USAGE] = "usage",
		[MGC_AUTH] = "auth",
		[MGC_REFUSED] = "refused",
		[MGC_SYSTEM] = "system",
	};

	return (size_t)kind < MG_COUNT(names) ? names[kind] : "";
}

void
text_copy(char *to, size_t size, const char *text)
{
	size_t length = strnlen(text, size - 1);

	while (length > 0 && (text[length] & 0xc0) == 0x80)
		length--;
	memmove(to, text, length);
	to[length] = '\0';
}

void
receipt_unknown(struct mgc_receipt *receipt, const char *query_id)
{
	struct mgc_receipt blank = {
		.committed = MGC_COMMITTED_UNKNOWN,
		.committed_statements = -1,
		.first_commit_statement_index = -1,
		.last_commit_statement_index = -1,
		.completed_statements = -1,
		.statement_index = -1,
	};

	TEXT_SET(blank.query_id, query_id);
	*receipt = blank;
}

void
receipt_unrun(struct mgc_receipt *receipt, const char *query_id)
{
	receipt_unknown(receipt, query_id);
	receipt->committed = MGC_COMMITTED_NO;
	receipt->committed_statements = 0;
	receipt->completed_statements = 0;
	receipt->statement_index = 0;
	receipt->terminal = true;
}

void
outcome_clear(struct mgc_outcome *outcome)
{
	*outcome = (struct mgc_outcome){ .kind = MGC_OK };
	receipt_unknown(&outcome->receipt, "");
}

/* The arguments may point into the outcome itself. */
static void __attribute__((format(printf, 4, 0))) fail(struct mgc_outcome *outcome,
    enum mgc_kind kind, const char *code, const char *format, va_list args)
{
	char message[MGC_MESSAGE_SIZE + 1];

	vsnprintf(message, sizeof message, format, args);
	outcome->kind = kind;
	TEXT_SET(outcome->code, code);
	TEXT_SET(outcome->message, message);
}

bool
outcome_fail(
    struct mgc_outcome *outcome, enum mgc_kind kind, const char *code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fail(outcome, kind, code, format, args);
	va_end(args);
	return false;
}

bool
outcome_usage(struct mgc_outcome *outcome, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fail(outcome, MGC_USAGE, "INVALID_ARGUMENT", format, args);
	va_end(args);
	return false;
}

bool
outcome_errno(struct mgc_outcome *outcome, const char *format, ...)
{
	const char *cause = strerror(errno);
	va_list args;

	va_start(args, format);
	fail(outcome, MGC_SYSTEM, "SYSTEM_ERROR", format, args);
	va_end(args);
	return outcome_fail(outcome, MGC_SYSTEM, outcome->code, "%s: %s", outcome->message, cause);
}

bool
outcome_no_memory(struct mgc_outcome *outcome)
{
	return outcome_fail(outcome, MGC_SYSTEM, "OUT_OF_MEMORY", "out of memory");
}

bool
outcome_invalid_reply(struct mgc_outcome *outcome)
{
	return outcome_fail(outcome, MGC_TRANSPORT, "INVALID_REPLY",
	    "the server's reply (HTTP %d) is not valid", outcome->http_status);
}

bool
outcome_bad_migrations(struct mgc_outcome *outcome, const struct mg_error *error)
{
	outcome_clear(outcome);
	return outcome_fail(outcome, error->code == MG_MIGRATION_REFUSED ? MGC_USAGE : MGC_SYSTEM,
	    mg_codes[MG_MIGRATION_REFUSED].name, "%s", error->message);
}
