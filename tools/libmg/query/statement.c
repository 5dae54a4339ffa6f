#include "tools/libmg/query/statement.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "protocol/api/json.h"
#include "protocol/text/hex.h"
#include "protocol/text/text.h"
#include "tools/libmg/outcome.h"

bool
member_set(json_t *object, const char *key, json_t *value, struct mgc_outcome *outcome)
{
	return json_object_set_new_nocheck(object, key, value) == 0 || outcome_no_memory(outcome);
}

static bool
check_text(const char *what, const char *text, struct mgc_outcome *outcome)
{
	return (text != NULL && mg_utf8_valid(text, strlen(text))) ||
	    outcome_usage(outcome, "%s is missing or is not UTF-8", what);
}

bool
member_set_text(json_t *object, const char *key, const char *text, struct mgc_outcome *outcome)
{
	return check_text(key, text, outcome) &&
	    member_set(object, key, json_string_nocheck(text), outcome);
}

static bool
append(json_t *array, json_t *value, struct mgc_outcome *outcome)
{
	return json_array_append_new(array, value) == 0 || outcome_no_memory(outcome);
}

bool
member_set_texts(json_t *object, const char *key, const char *const *texts, size_t count,
    struct mgc_outcome *outcome)
{
	json_t *array = json_array();
	bool ok = member_set(object, key, array, outcome);

	for (size_t i = 0; ok && i < count; i++)
		ok = check_text(key, texts[i], outcome) &&
		    append(array, json_string_nocheck(texts[i]), outcome);
	return ok;
}

size_t
statement_length(const struct mgc_statement *statement)
{
	if (statement->sql == NULL)
		return 0;
	return statement->sql_length != 0 ? statement->sql_length : strlen(statement->sql);
}

bool
statement_set_sql(
    json_t *object, const struct mgc_statement *statement, struct mgc_outcome *outcome)
{
	size_t length = statement_length(statement);

	if (statement->sql == NULL)
		return outcome_usage(outcome, "the request has no SQL");
	if (memchr(statement->sql, '\0', length) != NULL)
		return outcome_usage(outcome, "the SQL holds a NUL; pass such text as a parameter");
	if (!mg_utf8_valid(statement->sql, length))
		return outcome_usage(
		    outcome, "the SQL is not UTF-8; pass such text as a parameter");
	return member_set(object, "sql", json_stringn_nocheck(statement->sql, length), outcome);
}

static json_t *
tagged_hex(const char *tag, const char *bytes, size_t length)
{
	MG_AUTO_BUFFER hex = { 0 };
	json_t *value = NULL;

	if (mg_hex_append(&hex, bytes, length))
		value = json_pack("{so}", tag, json_stringn_nocheck(hex.data, hex.length));
	return value;
}

static json_t *
typed_value(const struct mgc_value *value)
{
	const char *bytes = value->length > 0 ? value->bytes : "";

	switch (value->type) {
	case MGC_INTEGER:
		if (value->integer >= -MG_JSON_MAX_SAFE && value->integer <= MG_JSON_MAX_SAFE)
			return json_integer(value->integer);
		return json_pack("{so}", "int", json_sprintf("%" PRId64, value->integer));
	case MGC_REAL:
		if (isfinite(value->real))
			return json_real(value->real);
		return json_pack("{ss}", "real", value->real < 0 ? "-Infinity" : "Infinity");
	case MGC_TEXT:
		if (mg_utf8_valid(bytes, value->length))
			return json_stringn_nocheck(bytes, value->length);
		return tagged_hex("text", bytes, value->length);
	case MGC_BLOB:
		return tagged_hex("blob", bytes, value->length);
	default:
		return json_null();
	}
}

static bool
add_param(
    json_t *params, const struct mgc_statement *statement, size_t i, struct mgc_outcome *outcome)
{
	const struct mgc_value *value = &statement->params[i];
	const char *name;

	if ((unsigned)value->type > MGC_BLOB)
		return outcome_usage(outcome, "parameter %zu has no known type", i + 1);
	if (value->type == MGC_REAL && isnan(value->real))
		return outcome_usage(
		    outcome, "parameter %zu is NaN, which SQLite cannot hold", i + 1);
	if (statement->param_names == NULL)
		return append(params, typed_value(value), outcome);
	name = statement->param_names[i];
	if (!check_text("a parameter's name", name, outcome))
		return false;
	if (json_object_get(params, name) != NULL)
		return outcome_usage(outcome, "parameter \"%s\" is given twice", name);
	return member_set(params, name, typed_value(value), outcome);
}

bool
statement_set_params(
    json_t *object, const struct mgc_statement *statement, struct mgc_outcome *outcome)
{
	json_t *params = statement->param_names != NULL ? json_object() : json_array();
	bool ok = member_set(object, "params", params, outcome);

	for (size_t i = 0; ok && i < statement->param_count; i++)
		ok = add_param(params, statement, i, outcome);
	return ok;
}

bool
statement_set_batch(json_t *object, const struct mgc_statement *statements, size_t count,
    struct mgc_outcome *outcome)
{
	json_t *batch = json_array();
	bool ok = member_set(object, "batch", batch, outcome);

	for (size_t i = 0; ok && i < count; i++) {
		json_t *entry = json_object();

		ok = append(batch, entry, outcome) &&
		    statement_set_sql(entry, &statements[i], outcome) &&
		    (statements[i].param_count == 0 ||
			statement_set_params(entry, &statements[i], outcome));
	}
	return ok;
}
