/* supervisor/net/inputs.h: refuses a name that the route does not take, and suggests the nearest
 * that it does. */
#pragma once
#include "supervisor/net/http.h"

/* Checks the keys of a request's parsed body, at every depth; one that is null is absent. The time
 * is linear in their number. Any thread may call it. */
bool inputs_check_body(struct request *, const json_t *body, struct mg_error *);
/* The same for one object, and these NAMES(). */
bool inputs_check_keys(const json_t *object, const char *const *keys, struct mg_error *);
/* Checks the query string, the headers that start with X-Mudguard-, and a body sent to a route that
 * reads none. */
bool inputs_check_rest(struct request *, struct mg_error *);
