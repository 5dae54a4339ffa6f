#include "supervisor/net/routes.h"

#include <bsd/string.h>

#define TENANT_PREFIX "/t/"

/* Compares without cutting. With params, cuts the path's {parts} out into them. */
static bool
path_fits(const char *pattern, char *path, const char **params)
{
	while (*pattern != '\0') {
		size_t length;
		bool more;

		if (*pattern != '{') {
			if (*pattern++ != *path++)
				return false;
			continue;
		}
		length = strcspn(path, "/");
		pattern += strcspn(pattern, "/");
		more = path[length] == '/';
		if (length == 0 || more != (*pattern == '/'))
			return false;
		if (params != NULL) {
			*params++ = path;
			path[length] = '\0';
		}
		path += length + more;
		pattern += more;
	}
	return *path == '\0';
}

struct route_match
route_find(
    const struct route *const *tables, struct request *request, const char *method, char *path)
{
	struct route_match match = { 0 };
	char *name = NULL, *rest = path;

	if (strncmp(path, TENANT_PREFIX, strlen(TENANT_PREFIX)) == 0) {
		name = path + strlen(TENANT_PREFIX);
		rest = name + strcspn(name, "/");
		/* Moves the name one place left, to end it without touching the rest's slash. */
		match.tenant = memmove(name - 1, name, (size_t)(rest - name));
		rest[-1] = '\0';
	}
	if (strcmp(method, "HEAD") == 0)
		method = "GET";
	for (const struct route *const *table = tables; *table != NULL; table++) {
		for (const struct route *route = *table; route->path != NULL; route++) {
			if (!path_fits(route->path, rest, NULL))
				continue;
			if (strcmp(route->method, method) != 0) {
				if (match.allowed[0] != '\0')
					strlcat(match.allowed, ", ", sizeof match.allowed);
				strlcat(match.allowed, route->method, sizeof match.allowed);
				continue;
			}
			path_fits(route->path, rest, request->params);
			request->route = route;
			return match;
		}
	}
	return match;
}
