/* supervisor/net/routes.h: finding the route for a request. */
#pragma once
#include "supervisor/net/http.h"

struct route_match {
	const struct route *route; /* NULL if there is none */
	const char *tenant; /* from /t/NAME, or NULL */
	const char *params[REQUEST_MAX_PARAMS];
	char allowed[48]; /* with no route: the methods that the path has, as an Allow header */
};

/* Cuts the path up in place; the match points into it. */
struct route_match route_find(const struct route *const *tables, const char *method, char *path);
