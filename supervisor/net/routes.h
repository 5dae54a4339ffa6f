/* supervisor/net/routes.h: finding the route for a request. */
#pragma once
#include "supervisor/net/http.h"

struct route_match {
	const char *tenant; /* from /t/NAME, or NULL */
	char allowed[48]; /* with no route: the methods that the path has, as an Allow header */
};

/* Sets the request's route, which stays NULL if there is none, and its params. It cuts the path up
 * in place, and they and the match point into it. */
struct route_match route_find(
    const struct route *const *tables, struct request *, const char *method, char *path);
