#include "supervisor/front/json/options.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "protocol/api/json.h"
#include "supervisor/base/ids.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/net/inputs.h"

#define MAX_SESSION_HEADER 256

bool
options_flaw(struct options *options, enum flaw flaw, enum mg_code code, const char *format, ...)
{
	va_list args;

	if (flaw <= options->flaw)
		return false;
	options->flaw = flaw;
	options->error.code = code;
	va_start(args, format);
	vsnprintf(options->error.message, sizeof options->error.message, format, args);
	va_end(args);
	return false;
}

static void
wrong_type(struct options *options, const char *key, const char *wanted)
{
	options_flaw(
	    options, FLAW_MALFORMED, MG_INVALID_QUERY_OPTIONS, "\"%s\" must be %s", key, wanted);
}

const json_t *
options_member(struct options *options, const json_t *object, const char *key, json_type type)
{
	static const char *const names[] = {
		[JSON_OBJECT] = "an object", [JSON_ARRAY] = "an array", [JSON_STRING] = "a string"
	};
	const json_t *value = mg_json_get(object, key);

	if (value == NULL || json_typeof(value) == type)
		return value;
	wrong_type(options, key, names[type]);
	return NULL;
}

bool
options_flag(struct options *options, const json_t *object, const char *key)
{
	const json_t *value = mg_json_get(object, key);

	if (value != NULL && !json_is_boolean(value))
		wrong_type(options, key, "true or false");
	return json_is_true(value);
}

/* Whether the member is there and a number, however large. */
static bool
read_number(struct options *options, const json_t *object, const char *key, double *out)
{
	const json_t *value = mg_json_get(object, key);

	if (mg_json_number(value, out))
		return true;
	if (value != NULL)
		wrong_type(options, key, "a number");
	return false;
}

int64_t
options_count(struct options *options, const json_t *object, const char *key, int64_t fallback,
    enum mg_code if_bad)
{
	double value;

	if (!read_number(options, object, key, &value))
		return fallback;
	if (!(value >= 1) || value != floor(value)) {
		options_flaw(
		    options, FLAW_REFUSED, if_bad, "\"%s\" must be a whole number above 0", key);
		return fallback;
	}
	return value < (double)MG_JSON_MAX_SAFE ? (int64_t)value : INT64_MAX;
}

static void
read_id(struct options *options, struct request *request, const json_t *body, const char *key)
{
	const json_t *member = options_member(options, body, key, JSON_STRING);
	const char *text = member != NULL ? json_string_value(member)
					  : request_header(request, MG_HEADER_QUERY_ID);

	options->id_given = text != NULL;
	if (text == NULL) {
		options->id = id_fresh();
	} else if (!mg_id_parse(text, member != NULL ? json_string_length(member) : strlen(text),
		       &options->id)) {
		options->anonymous = true;
		options_flaw(options, FLAW_INVALID, MG_INVALID_QUERY_OPTIONS,
		    "a query id is exactly 32 hex digits");
	}
}

/* Something that is not a finite number sets no limit of its own. */
static double
checked_timeout(struct options *options, const char *name, double value)
{
	if (value <= 0)
		options_flaw(options, FLAW_INVALID, MG_INVALID_QUERY_OPTIONS,
		    "%s must be a number above 0", name);
	return value > 0 ? value : INFINITY;
}

void
options_read(
    struct options *options, struct request *request, const json_t *body, const char *id_key)
{
	const char *header = request_header(request, MG_HEADER_TIMEOUT);
	struct mg_error error;
	double value;
	char *end;

	if (!inputs_check_body(request, body, &error))
		options_flaw(options, FLAW_UNKNOWN_KEY, error.code, "%s", error.message);
	read_id(options, request, body, id_key);
	options->terms.tighten_ms = INFINITY;
	if (read_number(options, body, "timeout_ms", &value)) {
		options->terms.timeout_ms = checked_timeout(options, "\"timeout_ms\"", value);
	} else if (header != NULL) {
		value = strtod(header, &end);
		options->terms.timeout_ms = checked_timeout(
		    options, MG_HEADER_TIMEOUT, end[strspn(end, " \t")] ? 0 : value);
	}
	if (read_number(options, body, "timeout", &value))
		options->terms.tighten_ms = 1000 * checked_timeout(options, "\"timeout\"", value);
}

struct session *
request_session(struct request *request, const char *id)
{
	const char *wish = request_header(request, MG_HEADER_TRANSACTION);
	struct scope scope = request_scope(request);
	struct mg_error error;
	struct session *session = admit_session(&scope, id, &error);

	if (session == NULL) {
		reply_denied(request, &error);
		return NULL;
	}
	if (wish != NULL && strcmp(wish, MG_TRANSACTION_WISH) != 0) {
		reply_text(request, 400, MG_HEADER_TRANSACTION " can only be " MG_TRANSACTION_WISH);
		return NULL;
	}
	if (wish != NULL)
		session_ask_abort(session);
	return session;
}

static bool
refuse(const struct options *options, struct request *request, const struct mg_error *error)
{
	struct mg_envelope envelope =
	    mg_envelope_refusal(options->anonymous ? NULL : &options->id, error);

	reply_envelope(request, &envelope);
	return false;
}

bool
options_admit(
    struct options *options, struct request *request, const char *named, struct session **session)
{
	static const struct mg_error long_header = { MG_INVALID_QUERY_OPTIONS,
		MG_HEADER_SESSION " is at most 256 bytes" };
	struct mg_error draining;

	*session = NULL;
	if (options->flaw == FLAW_UNKNOWN_KEY)
		return refuse(options, request, &options->error);
	if (options->flaw == FLAW_MALFORMED) {
		reply_problem(request, 422, "%s", options->error.message);
		return false;
	}
	if (!options->terms.while_draining && !admit_work(request->service->engine, &draining)) {
		draining.code = MG_QUERY_REGISTRY_FULL;
		return refuse(options, request, &draining);
	}
	if (named != NULL && strlen(named) > MAX_SESSION_HEADER)
		return refuse(options, request, &long_header);
	if (named != NULL && (*session = request_session(request, named)) == NULL)
		return false;
	return options->flaw != FLAW_INVALID || refuse(options, request, &options->error);
}
