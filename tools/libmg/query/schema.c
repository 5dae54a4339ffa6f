#include "tools/libmg/query/schema.h"

#include <string.h>

#include "protocol/text/buffer.h"
#include "tools/libmg/outcome.h"
#include "tools/libmg/query/statement.h"

static void
add_named(struct mg_buffer *sql, const char *before, const char *name)
{
	mg_buffer_printf(sql, "%s \"", before);
	for (; *name != '\0'; name++)
		mg_buffer_add(sql, *name == '"' ? "\"\"" : name, *name == '"' ? 2 : 1);
	mg_buffer_puts(sql, "\"");
}

static bool
add_create_view(
    struct mg_buffer *sql, const struct mgc_request *request, struct mgc_outcome *outcome)
{
	if (statement_length(&request->statement) == 0 || request->statement.param_count > 0)
		return outcome_usage(outcome, "a view needs a SELECT, without parameters");
	add_named(sql, "CREATE VIEW", request->name);
	mg_buffer_puts(sql, " AS ");
	mg_buffer_add(sql, request->statement.sql, statement_length(&request->statement));
	return true;
}

static bool
add_create_table(
    struct mg_buffer *sql, const struct mgc_request *request, struct mgc_outcome *outcome)
{
	if (request->module == NULL || *request->module == '\0')
		return outcome_usage(outcome, "a virtual table needs a module");
	add_named(sql, "CREATE VIRTUAL TABLE", request->name);
	add_named(sql, " USING", request->module);
	for (size_t i = 0; i < request->argument_count; i++)
		mg_buffer_printf(sql, "%s%s%s", i == 0 ? "(" : ", ", request->arguments[i],
		    i + 1 == request->argument_count ? ")" : "");
	return true;
}

bool
schema_set_batch(json_t *body, const struct mgc_request *request, struct mgc_outcome *outcome)
{
	enum mgc_action action = request->action;
	MG_AUTO_BUFFER drop = { 0 }, create = { 0 };
	struct mgc_statement batch[2];
	size_t count = 0;
	bool ok = true;

	if (request->name == NULL || *request->name == '\0')
		return outcome_usage(outcome, "a view or a virtual table needs a name");
	if (action == MGC_DROP_VIEW || action == MGC_REPLACE_VIEW)
		add_named(&drop, "DROP VIEW IF EXISTS", request->name);
	if (action == MGC_DROP_VIRTUAL_TABLE)
		add_named(&drop, "DROP TABLE IF EXISTS", request->name);
	if (action == MGC_CREATE_VIEW || action == MGC_REPLACE_VIEW)
		ok = add_create_view(&create, request, outcome);
	if (action == MGC_CREATE_VIRTUAL_TABLE)
		ok = add_create_table(&create, request, outcome);
	if (drop.length > 0)
		batch[count++] = (struct mgc_statement){ .sql = drop.data };
	if (create.length > 0)
		batch[count++] =
		    (struct mgc_statement){ .sql = create.data, .sql_length = create.length };
	if (drop.failed || create.failed)
		ok = outcome_no_memory(outcome);
	return ok && statement_set_batch(body, batch, count, outcome);
}
