/* Prints mgd's route tables, a route on each line: method, path, and "public" or "private". */
#include <stdio.h>

#include "supervisor/net/routes.h"

#define AS_TABLE(name) name##_routes,

int
main(void)
{
	static const struct route *const tables[] = { ROUTE_TABLES(AS_TABLE) NULL };

	for (const struct route *const *table = tables; *table != NULL; table++)
		for (const struct route *route = *table; route->path != NULL; route++)
			printf("%s %s %s\n", route->method, route->path,
			    route->access == ACCESS_PUBLIC ? "public" : "private");
	return 0;
}
