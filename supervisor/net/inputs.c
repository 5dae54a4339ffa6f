#include "supervisor/net/inputs.h"

#include <bsd/string.h>
#include <stdio.h>

#include "protocol/api/json.h"
#include "protocol/text/suggest.h"
#include "supervisor/net/exchange.h"

#define OWN_HEADERS "X-Mudguard-"
#define MAX_UNREAD_BODY 1024 /* it is parsed on the loop */

static const char *const nothing[] = { NULL };

static bool
is_among(const char *name, const char *const *names)
{
	while (*names != NULL && strcmp(*names, name) != 0)
		names++;
	return *names != NULL;
}

/* The parent is the key that holds it, or NULL. */
static bool
refuse(const char *kind, const char *name, const char *parent, const char *const *names,
    struct mg_error *error)
{
	struct mg_suggestion nearest = { .typed = name };
	char place[32] = "", advice[MG_MESSAGE_SIZE] = "this route takes none";

	if (parent != NULL)
		snprintf(place, sizeof place, " in \"%s\"", parent);
	if (*names != NULL)
		strlcpy(advice, "the known ones are", sizeof advice);
	for (const char *const *known = names; *known != NULL; known++) {
		mg_suggest(&nearest, *known);
		strlcat(advice, known == names ? " " : ", ", sizeof advice);
		strlcat(advice, *known, sizeof advice);
	}
	if (nearest.best != NULL)
		snprintf(advice, sizeof advice, "did you mean \"%s\"?", nearest.best);
	return mg_fail(error, MG_INVALID_QUERY_OPTIONS, "unknown %s \"%.80s\"%s; %s", kind, name,
	    place, advice);
}

/* What is not an object passes: its type is for the route's own reader to judge. */
static bool
check_object(const json_t *object, const char *parent, const char *const *keys,
    const struct nested_keys *nested, struct mg_error *error)
{
	const char *key;
	json_t *value, *item;
	size_t index;

	json_object_foreach((json_t *)object, key, value) {
		if (json_is_null(value))
			continue;
		if (!is_among(key, keys))
			return refuse("key", key, parent, keys, error);
		for (size_t i = 0; nested != NULL && nested[i].key != NULL; i++) {
			if (strcmp(nested[i].key, key) != 0)
				continue;
			if (!check_object(value, key, nested[i].keys, nested, error))
				return false;
			json_array_foreach(value, index, item)
				if (!check_object(item, key, nested[i].keys, nested, error))
					return false;
		}
	}
	return true;
}

bool
inputs_check_keys(const json_t *object, const char *const *keys, struct mg_error *error)
{
	return check_object(object, NULL, keys, NULL, error);
}

bool
inputs_check_body(struct request *request, const json_t *body, struct mg_error *error)
{
	const struct route *route = request->route;

	return (route->flags & ROUTE_ANY_KEYS) ||
	    check_object(
		body, NULL, route->keys != NULL ? route->keys : nothing, route->nested, error);
}

static bool
check_unread_body(const struct mg_buffer *text, struct mg_error *error)
{
	json_t *body =
	    text->length <= MAX_UNREAD_BODY ? mg_json_parse(text->data, text->length, error) : NULL;
	bool ok = json_is_object(body) ? check_object(body, NULL, nothing, NULL, error)
				       : json_is_null(body) ||
		mg_fail(error, MG_INVALID_QUERY_OPTIONS, "this route takes no body");

	json_decref(body);
	return ok;
}

struct walk {
	struct request *request;
	const char *const *arguments;
	struct mg_error *error;
	bool ok;
};

static bool
check_argument(const struct walk *walk, const char *name, const char *value)
{
	if (name[0] == '\0' && value == NULL)
		return true;
	if (!is_among(name, walk->arguments))
		return refuse("argument", name, NULL, walk->arguments, walk->error);
	return (value != NULL && value == request_argument(walk->request, name)) ||
	    mg_fail(
		walk->error, MG_INVALID_QUERY_OPTIONS, "give the argument once, as %s=VALUE", name);
}

static bool
check_header(const char *name, struct mg_error *error)
{
	return strncasecmp(name, OWN_HEADERS, strlen(OWN_HEADERS)) != 0 ||
	    strcasecmp(name, MG_HEADER_TRANSACTION) == 0 ||
	    refuse("header", name, NULL,
		NAMES(MG_HEADER_QUERY_ID, MG_HEADER_TIMEOUT, MG_HEADER_KEY, MG_HEADER_SESSION,
		    MG_HEADER_TRANSACTION),
		error);
}

static enum MHD_Result
check_value(void *arg, enum MHD_ValueKind kind, const char *name, const char *value)
{
	struct walk *walk = arg;

	walk->ok = kind == MHD_HEADER_KIND ? check_header(name, walk->error)
					   : check_argument(walk, name, value);
	return walk->ok ? MHD_YES : MHD_NO;
}

bool
inputs_check_rest(struct request *request, struct mg_error *error)
{
	const struct route *route = request->route;
	struct walk walk = { request, route->arguments != NULL ? route->arguments : nothing, error,
		true };

	MHD_get_connection_values(exchange_of(request)->connection->mhd,
	    MHD_HEADER_KIND | MHD_GET_ARGUMENT_KIND, check_value, &walk);
	return walk.ok &&
	    (route->keys != NULL || (route->flags & ROUTE_ANY_KEYS) || request->body.length == 0 ||
		check_unread_body(&request->body, error));
}
