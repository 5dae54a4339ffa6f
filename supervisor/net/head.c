/* A request's line and headers. What a proxy could read one way and mgd another is refused, since
 * that lets one caller's bytes pass for another's request. libmicrohttpd takes most of it. */
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "protocol/count.h"
#include "supervisor/net/exchange.h"

#define NAME_CHARACTERS \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-!#$%&'*+.^_`|~"
#define BROKEN_LINE "the request's head holds a NUL, a lone CR or a folded line"

static const char *
target_flaw(const char *target)
{
	const char *path_end = target + strcspn(target, "?");

	for (const char *at = target; *at != '\0'; at++) {
		int byte;

		if (*at == ' ' || iscntrl((unsigned char)*at))
			return "the URL holds a space or a control character";
		if (*at != '%')
			continue;
		if (!isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2])) {
			if (at < path_end)
				return "a % in the path needs two hex digits";
			continue;
		}
		byte = (int)strtol((const char[]){ at[1], at[2], '\0' }, NULL, 16);
		if (byte == '\0')
			return "the URL holds an escaped NUL";
		if (at < path_end && (byte == '/' || iscntrl(byte)))
			return "the path holds an escaped slash or control character";
	}
	return NULL;
}

void *
head_see_target(void *unused, const char *target, struct MHD_Connection *mhd)
{
	struct connection *connection = connection_of(mhd);

	(void)unused;
	if (connection != NULL && target != NULL) {
		connection->target_flaw = target_flaw(target);
		connection->target_end = target + strlen(target);
	}
	return NULL;
}

/* libmicrohttpd parses the head in place. It ends a string at a NUL without saying so, and moves a
 * folded header elsewhere. Either shows as text that lies between the strings that it gives. */
struct scan {
	struct request *request;
	const char *at, *end;
	const char *flaw;
};

static bool
pass_blanks(struct scan *scan, const char *next)
{
	while (scan->at != next && scan->at < scan->end && strchr(" \t\r\n", *scan->at) != NULL)
		scan->at++;
	return scan->at == next;
}

static bool
contradicts_first(struct request *request, const char *name, const char *value)
{
	static const char *const single[] = { MHD_HTTP_HEADER_CONTENT_LENGTH,
		MHD_HTTP_HEADER_CONTENT_TYPE, MHD_HTTP_HEADER_HOST, MHD_HTTP_HEADER_AUTHORIZATION,
		MG_HEADER_QUERY_ID, MG_HEADER_TIMEOUT, MG_HEADER_KEY, MG_HEADER_SESSION,
		MG_HEADER_TRANSACTION };

	for (size_t i = 0; i < MG_COUNT(single); i++)
		if (strcasecmp(name, single[i]) == 0)
			return strcmp(value, request_header(request, name)) != 0;
	return false;
}

static enum MHD_Result
scan_header(void *arg, enum MHD_ValueKind kind, const char *name, const char *value)
{
	struct scan *scan = arg;

	(void)kind;
	if (!pass_blanks(scan, name) || strchr(value, '\r') != NULL)
		scan->flaw = BROKEN_LINE;
	else if (name[0] == '\0' || name[strspn(name, NAME_CHARACTERS)] != '\0')
		scan->flaw = "a header's name holds a space or another character that it may not";
	else if (contradicts_first(scan->request, name, value))
		scan->flaw = "a header that takes one value is given two";
	else if (strcasecmp(name, MHD_HTTP_HEADER_TRANSFER_ENCODING) == 0 &&
	    (strcasecmp(value, "chunked") != 0 || value != request_header(scan->request, name)))
		scan->flaw = "Transfer-Encoding can only be chunked, once";
	scan->at = value + strlen(value);
	return scan->flaw == NULL ? MHD_YES : MHD_NO;
}

const char *
head_flaw(struct exchange *exchange, const char *method, const char *url, const char *version)
{
	struct connection *connection = exchange->connection;
	struct request *request = &exchange->request;
	size_t size =
	    MHD_get_connection_info(connection->mhd, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)
		->header_size;
	struct scan scan = { request, method + strlen(method), method + size, NULL };

	if (connection->target_flaw != NULL)
		return connection->target_flaw;
	if (!pass_blanks(&scan, url))
		return BROKEN_LINE;
	scan.at = connection->target_end;
	if (!pass_blanks(&scan, version))
		return BROKEN_LINE;
	scan.at += strlen(version);
	MHD_get_connection_values(connection->mhd, MHD_HEADER_KIND, scan_header, &scan);
	if (scan.flaw != NULL)
		return scan.flaw;
	if (!pass_blanks(&scan, scan.end))
		return BROKEN_LINE;
	if (request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING) != NULL &&
	    (request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH) != NULL ||
		strcmp(version, MHD_HTTP_VERSION_1_0) == 0))
		return "Transfer-Encoding goes with neither Content-Length nor HTTP/1.0";
	return NULL;
}

bool
head_is_cross_site(struct request *request)
{
	const char *site = request_header(request, "Sec-Fetch-Site"), *origin, *host;

	if (site != NULL)
		return strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;
	/* Browsers send that only over HTTPS and to localhost. */
	if ((origin = request_header(request, "Origin")) == NULL)
		return false;
	origin = strstr(origin, "://");
	host = request_header(request, MHD_HTTP_HEADER_HOST);
	return origin == NULL || host == NULL || strcasecmp(origin + strlen("://"), host) != 0;
}
