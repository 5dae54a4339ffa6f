/* Prints mgd's route tables, a route on each line: method, path, and "public" or "private".
 * Those that only refuse are left out. */
#include <stdio.h>

#include "supervisor/front/routes.h"

int
main(void)
{
	for (const struct route *const *table = route_tables; *table != NULL; table++)
		for (const struct route *route = *table;
		     *table != hrana_refusals && route->path != NULL; route++)
			printf("%s %s %s\n", route->method, route->path,
			    route->access == ACCESS_PUBLIC ? "public" : "private");
	return 0;
}
