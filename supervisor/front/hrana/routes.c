/* Hrana's routes, and those at which a client is told what to use in their place. Clients try the
 * public ones without a credential. */
#include "supervisor/front/hrana/hrana.h"

#define STREAM_FLAGS (ROUTE_TENANT | ROUTE_ANY_KEYS)

static json_t *
coded(unsigned status, const char *code, const char *message)
{
	(void)status;
	return coded_error(code, message);
}

static void
get_version(struct request *request)
{
	reply_bytes(request, 200, NULL, NULL, 0);
}

static void
refuse_root(struct request *request)
{
	if (request_header(request, "Upgrade") != NULL)
		reply_text(request, 400,
		    "Hrana over WebSocket is not served; use a URL that starts with http://, https:// "
		    "or libsql://");
	else
		reply_text(request, 404, "no such route");
}

static void
refuse_protobuf(struct request *request)
{
	reply_text(request, 404,
	    "Hrana in protobuf is not served; use JSON, at v3/pipeline and v3/cursor");
}

static void
refuse_version_1(struct request *request)
{
	reply_text(request, 404, "Hrana 1 is not served; use a client that speaks version 2 or 3");
}

/* A client resolves "v2/pipeline" against /t/NAME as /t/v2/pipeline, which has lost the name. */
static void
refuse_without_slash(struct request *request)
{
	reply_text(request, 404,
	    "the database's URL must end with a slash, as in https://HOST/t/NAME/; without it, the "
	    "client leaves NAME out");
}

const struct route hrana_routes[] = {
	{ "POST", "/v2/pipeline", ACCESS_CALLER, hrana_post_pipeline, STREAM_FLAGS | ROUTE_BRIEF,
	    .refusal = coded },
	{ "POST", "/v3/pipeline", ACCESS_CALLER, hrana_post_pipeline, STREAM_FLAGS | ROUTE_BRIEF,
	    .refusal = coded },
	{ "POST", "/v3/cursor", ACCESS_CALLER, hrana_post_cursor, STREAM_FLAGS, .refusal = coded },
	{ "GET", "/dump", ACCESS_CALLER, hrana_get_dump, .flags = ROUTE_TENANT, .refusal = coded },
	{ "GET", "/v2", ACCESS_PUBLIC, .handle = get_version },
	{ "GET", "/v3", ACCESS_PUBLIC, .handle = get_version },
	{ 0 },
};

const struct route hrana_refusals[] = {
	{ "GET", "", ACCESS_PUBLIC, .handle = refuse_root },
	{ "GET", "/", ACCESS_PUBLIC, .handle = refuse_root },
	{ "GET", "/v3-protobuf", ACCESS_PUBLIC, refuse_protobuf, .refusal = coded },
	{ "POST", "/v3-protobuf/{kind}", ACCESS_PUBLIC, refuse_protobuf, .refusal = coded },
	{ "POST", "/v1/{kind}", ACCESS_PUBLIC, refuse_version_1, .refusal = coded },
	{ "POST", "/pipeline", ACCESS_PUBLIC, refuse_without_slash, .refusal = coded },
	{ "POST", "/cursor", ACCESS_PUBLIC, refuse_without_slash, .refusal = coded },
	{ 0 },
};
