/* supervisor/net/routes.h: every table of routes, and finding the route for a request. */
#pragma once
#include "supervisor/net/http.h"

/* Each is defined beside its handlers, as NAME_routes. */
#define ROUTE_TABLES(X) \
	X(sql) \
	X(discovery) \
	X(query) \
	X(page) \
	X(session) \
	X(server) \
	X(receipt) \
	X(tenant) \
	X(move) \
	X(migration) \
	X(credential)

#define AS_ROUTE_TABLE(name) extern const struct route name##_routes[];
ROUTE_TABLES(AS_ROUTE_TABLE)

struct route_match {
	const struct route *route; /* NULL if there is none */
	const char *tenant; /* from /t/NAME, or NULL */
	const char *params[REQUEST_MAX_PARAMS];
	char allowed[48]; /* with no route: the methods that the path has, as an Allow header */
};

/* Cuts the path up in place; the match points into it. */
struct route_match route_find(const char *method, char *path);
