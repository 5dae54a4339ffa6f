/* The routes by which clients find out whether the server is there, and what it can do. */
#include "supervisor/front/json/call.h"

static void
reply_constant(struct request *request, const char *json)
{
	reply_bytes(request, 200, format_types[MG_FORMAT_JSON], json, strlen(json));
}

static void
get_health(struct request *request)
{
	reply_text(request, 200, "ok");
}

static void
get_capabilities(struct request *request)
{
	reply_constant(request, mg_capabilities);
}

/* MongrelDB Kit's clients ask for this while connecting, and never use it for SQL. */
static void
get_kit_schema(struct request *request)
{
	reply_constant(request, "{\"tables\":{}}");
}

const struct route discovery_routes[] = {
	{ "GET", "/health", ACCESS_PUBLIC, .handle = get_health },
	{ "GET", "/capabilities", ACCESS_ANY, .handle = get_capabilities },
	{ "GET", "/kit/schema", ACCESS_CALLER, .handle = get_kit_schema },
	{ 0 },
};
