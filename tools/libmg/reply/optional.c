#include "tools/libmg/reply/optional.h"

#include "protocol/api/json.h"
#include "protocol/count.h"
#include "protocol/text/text.h"
#include "tools/libmg/mg.h"

#define IS_ONE_OF(value, names) (word_find(value, names, MG_COUNT(names)) < MG_COUNT(names))

/* A key for which the server may choose any valid value. A list ends with a NULL key. */
struct free_key {
	const char *key;
	bool (*valid)(const json_t *);
	bool nullable;
};

size_t
word_find(const json_t *value, const char *const *names, size_t count)
{
	const char *text = mg_json_cstring(value);

	for (size_t i = 0; text != NULL && i < count; i++)
		if (strcmp(text, names[i]) == 0)
			return i;
	return count;
}

bool
is_counter(const json_t *value)
{
	return json_is_integer(value) && json_integer_value(value) >= 0 &&
	    json_integer_value(value) <= MG_JSON_MAX_SAFE;
}

bool
json_contains(const json_t *body, const json_t *expected)
{
	const char *key;
	json_t *value;

	if (!json_is_object(body) || !json_is_object(expected))
		return json_equal(body, expected);
	json_object_foreach((json_t *)expected, key, value)
		if (!json_contains(json_object_get(body, key), value))
			return false;
	return true;
}

static bool
is_message(const json_t *value)
{
	return json_is_string(value) &&
	    !mg_text_blank(json_string_value(value), json_string_length(value));
}

static bool
is_state(const json_t *value)
{
	return IS_ONE_OF(value, mg_state_names);
}

static bool
is_reason(const json_t *value)
{
	size_t length = json_string_length(value);

	return length > 0 && length < MGC_WORD_SIZE &&
	    strspn(json_string_value(value), "abcdefghijklmnopqrstuvwxyz_") == length;
}

bool
is_newer_reason(const json_t *value)
{
	return is_reason(value) && !IS_ONE_OF(value, mg_reason_names);
}

static bool
is_cancel_outcome(const json_t *value)
{
	return IS_ONE_OF(value, mg_cancel_names);
}

static bool
is_serialization(const json_t *value)
{
	static const char *const names[] = { "not_started", "in_progress", "succeeded", "failed",
		"unknown" };

	return IS_ONE_OF(value, names);
}

/* Copies their valid values from the body. An invalid one then fails the comparison. */
static void
copy_free_keys(const json_t *body, json_t *expected, const struct free_key *keys)
{
	for (const struct free_key *k = keys; k->key != NULL; k++) {
		json_t *value = json_object_get(body, k->key);

		if (json_is_null(value) ? k->nullable : k->valid(value))
			json_object_set_nocheck(expected, k->key, value);
	}
}

static const struct free_key outcome_keys[] = { { "serialization", is_serialization, false },
	{ 0 } };
static const struct free_key message_keys[] = { { "message", is_message, false }, { 0 } };
static const struct free_key reason_keys[] = { { "cancellation_reason", is_reason, false }, { 0 } };
static const struct free_key error_keys[] = {
	{ "cancel_outcome", is_cancel_outcome, true },
	{ "cancellation_reason", is_reason, true },
	{ "server_state", is_state, true },
	{ 0 },
};

static bool
allow_error(const json_t *body, json_t *expected, const struct mg_envelope *e)
{
	json_t *error = json_object_get(body, "error");

	if (!is_message(json_object_get(error, "message")))
		return false;
	if (e->status.code != MG_QUERY_NOT_FOUND)
		copy_free_keys(body, expected, error_keys);
	return true;
}

/* The answer to a cancel is whole, or is just its three required keys. */
static void
allow_cancel(const json_t *body, json_t *expected)
{
	bool whole = json_object_get(body, "status") != NULL;
	const char *key;
	json_t *value;
	void *next;

	json_object_foreach_safe(expected, next, key, value)
	{
		bool extra = strcmp(key, "error") == 0 || strcmp(key, "code") == 0 ||
		    strcmp(key, "terminal_error") == 0;
		bool required = strcmp(key, "query_id") == 0 || strcmp(key, "state") == 0 ||
		    strcmp(key, "cancel_outcome") == 0;

		if (json_object_get(body, key) == NULL && (extra || !(whole || required)))
			json_object_del(expected, key);
	}
	if (json_is_null(json_object_get(body, "terminal_error")))
		json_object_set_new(expected, "terminal_error", json_null());
}

bool
optional_allow(const json_t *body, json_t *expected, const struct mg_envelope *e)
{
	if (e->body == MG_BODY_OUTCOME) {
		copy_free_keys(body, expected, outcome_keys);
		return true;
	}
	if (!mg_status_unknown(&e->status))
		copy_free_keys(json_object_get(body, "outcome"),
		    json_object_get(expected, "outcome"), outcome_keys);
	copy_free_keys(
	    json_object_get(body, "error"), json_object_get(expected, "error"), message_keys);
	if (is_newer_reason(json_object_get(body, "cancellation_reason")))
		copy_free_keys(body, expected, reason_keys);
	if (e->body == MG_BODY_CANCEL)
		allow_cancel(body, expected);
	return e->body != MG_BODY_ERROR || allow_error(body, expected, e);
}
