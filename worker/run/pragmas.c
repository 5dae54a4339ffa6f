#include "worker/run/pragmas.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "protocol/count.h"
#include "protocol/text/pragma.h"
#include "worker/db/sql.h"

#define QUERY_SIZE 64

static const struct {
	const char *name;
	enum {
		OFF,
		ON,
		AS_SETTING
	} start;
} switches[] = {
	{ "case_sensitive_like", OFF },
	{ "defer_foreign_keys", OFF },
	{ "foreign_keys", AS_SETTING },
	{ "ignore_check_constraints", OFF },
	{ "legacy_alter_table", OFF },
	{ "recursive_triggers", OFF },
	{ "reverse_unordered_selects", OFF },
	{ "trusted_schema", ON },
};

static bool
starts_on(const struct worker *worker, size_t i)
{
	return switches[i].start == ON ||
	    (switches[i].start == AS_SETTING && worker->open.foreign_keys);
}

/* SQLite takes any word that it does not know for "off". */
bool
pragmas_value_is_on(struct mg_token value)
{
	static const char *const words[] = { "ON", "YES", "TRUE", NULL };

	return mg_token_in(value, words) || strtol(value.text, NULL, 0) != 0;
}

/* Returns false for a statement that the pragmas before it may affect. */
static bool
follow_setting(const struct worker *worker, struct pragmas *pragmas, struct mg_lexer statement)
{
	struct mg_pragma pragma;

	if (!mg_token_is(mg_lexer_next(&statement), "PRAGMA") ||
	    !mg_pragma_read(statement, &pragma) || pragma.value.kind == MG_TOKEN_END)
		return false;
	for (size_t i = 0; i < MG_COUNT(switches); i++) {
		unsigned bit = 1U << i;

		if (pragma.name.length != strlen(switches[i].name) ||
		    strncasecmp(pragma.name.text, switches[i].name, pragma.name.length) != 0)
			continue;
		pragmas->set |= bit;
		pragmas->unused &= ~bit;
		if (pragmas_value_is_on(pragma.value) != starts_on(worker, i))
			pragmas->unused |= bit & ~pragmas->used;
		return true;
	}
	return pragma.assigns;
}

void
pragmas_follow(const struct worker *worker, struct pragmas *pragmas, struct mg_lexer text)
{
	if (worker->job.session ||
	    (pragmas->set == pragmas->used && strcasestr(text.next, "pragma") == NULL))
		return;
	while (mg_lexer_seek_statement(&text)) {
		const char *start = text.next;

		mg_lexer_skip_statement(&text);
		if (follow_setting(worker, pragmas, (struct mg_lexer){ start, text.next }))
			continue;
		pragmas->used = pragmas->set;
		pragmas->unused = 0;
	}
}

bool
pragmas_check(struct worker *worker, const struct pragmas *pragmas)
{
	int first = ffs((int)pragmas->unused) - 1;

	return first < 0 ||
	    mg_fail(&worker->error, MG_SQL_ERROR,
		"PRAGMA %s would have no effect, because it ends with this request; put it before the "
		"statements that need it, in the same request, or use a session%s",
		switches[first].name,
		switches[first].start == AS_SETTING
		    ? ", or change the tenant's setting foreign_keys"
		    : "");
}

/* case_sensitive_like cannot be read, and gives no row, so it is tried out. */
bool
pragmas_are_as_new(struct worker *worker)
{
	char query[QUERY_SIZE];
	int64_t value;

	if (!worker->guard.changed_setting)
		return true;
	for (size_t i = 0; i < MG_COUNT(switches); i++) {
		snprintf(query, sizeof query, "PRAGMA %s", switches[i].name);
		if (!sql_integer(worker, query, &value) || (value != 0) != starts_on(worker, i))
			return false;
	}
	return sql_integer(worker, "SELECT 'a' LIKE 'A'", &value) && value != 0;
}
