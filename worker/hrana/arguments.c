#include "worker/hrana/arguments.h"

#include <stdlib.h>

#include "worker/db/sql.h"
#include "worker/job.h"
#include "worker/run/params.h"

#define SIGILS ":@$?"

struct binding {
	struct worker *worker;
	sqlite3_stmt *handle;
	int count, positions;
	bool *named; /* for each index from 1, whether a name has filled it; NULL before any has */
};

static bool
bind_index(struct binding *binding, int index, const struct mg_value *value)
{
	int result = params_bind_value(binding->handle, index, value);

	return result == SQLITE_OK || sql_fail(binding->worker, binding->worker->db, result);
}

static bool
bind_spelling(struct binding *binding, const char *name, const struct mg_value *value, bool *used)
{
	int index = sqlite3_bind_parameter_index(binding->handle, name);

	if (index == 0)
		return true;
	*used = binding->named[index] = true;
	return bind_index(binding, index, value);
}

static bool
bind_name(struct binding *binding, const struct mg_value *name, const struct mg_value *value)
{
	struct worker *worker = binding->worker;
	MG_AUTO_BUFFER spelling = { 0 };
	bool used = false;

	if (binding->named == NULL)
		binding->named = calloc((size_t)binding->count + 1, sizeof *binding->named);
	if (binding->named == NULL || !mg_buffer_printf(&spelling, ":%s", name->bytes))
		return job_fail_memory(worker);
	if (!job_check(worker) || !bind_spelling(binding, name->bytes, value, &used))
		return false;
	for (const char *sigil = used ? "" : SIGILS; *sigil != '\0'; sigil++) {
		*spelling.data = *sigil;
		if (!bind_spelling(binding, spelling.data, value, &used))
			return false;
	}
	return used ||
	    mg_fail(&worker->error, MG_PREPARED_PARAMETER_MISMATCH,
		"the statement has no parameter named \"%.64s\"", name->bytes);
}

static bool
bind_all(struct binding *binding, struct mg_items items)
{
	struct mg_value name, value;
	bool ok = true;

	while (ok && mg_items_take(&items, MG_ITEM_PARAM, &value))
		if (++binding->positions <= binding->count)
			ok = bind_index(binding, binding->positions, &value);
	if (ok && binding->positions > binding->count)
		return mg_fail(&binding->worker->error, MG_PREPARED_PARAMETER_MISMATCH,
		    "the statement has %d parameters, and %d values were given", binding->count,
		    binding->positions);
	while (ok && mg_items_take(&items, MG_ITEM_NAME, &name) &&
	    mg_items_take(&items, MG_ITEM_PARAM, &value))
		ok = bind_name(binding, &name, &value);
	return ok;
}

static bool
check_filled(const struct binding *binding)
{
	for (int index = binding->positions + 1; index <= binding->count; index++) {
		const char *name;

		if (binding->named != NULL && binding->named[index])
			continue;
		name = sqlite3_bind_parameter_name(binding->handle, index);
		return mg_fail(&binding->worker->error, MG_PREPARED_PARAMETER_MISMATCH,
		    "no value for parameter %d (%.64s)", index, name != NULL ? name : "?");
	}
	return true;
}

bool
arguments_bind(struct worker *worker, const struct statement *statement, struct mg_items items)
{
	struct binding binding = { .worker = worker,
		.handle = statement->handle,
		.count = sqlite3_bind_parameter_count(statement->handle) };
	bool ok = bind_all(&binding, items) &&
	    (sqlite3_stmt_isexplain(statement->handle) || check_filled(&binding));

	free(binding.named);
	return ok;
}
