/* supervisor/front/routes.h: every table of routes. Each is defined beside its handlers. */
#pragma once
#include "supervisor/net/http.h"

extern const struct route sql_routes[], discovery_routes[], query_routes[], page_routes[],
    session_routes[], server_routes[], metrics_routes[], receipt_routes[], tenant_routes[],
    move_routes[], migration_routes[], credential_routes[], insight_routes[], usage_routes[],
    activity_routes[], hrana_routes[], hrana_refusals[], mcp_routes[], archive_routes[],
    history_routes[];

static const struct route *const route_tables[] = { sql_routes, hrana_routes, discovery_routes,
	query_routes, page_routes, session_routes, server_routes, metrics_routes, receipt_routes,
	tenant_routes, move_routes, migration_routes, credential_routes, insight_routes,
	usage_routes, activity_routes, mcp_routes, archive_routes, history_routes, hrana_refusals,
	NULL };
