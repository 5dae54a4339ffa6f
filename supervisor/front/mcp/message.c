/* Reads a JSON-RPC message, checks it against its headers, and answers all but tool calls. */
#include <sodium.h>

#include "protocol/api/json.h"
#include "protocol/count.h"
#include "supervisor/front/mcp/mcp.h"

#define META "io.modelcontextprotocol/"
#define CAPABILITIES "\"capabilities\":{\"tools\":{}}"
#define CACHED ",\"ttlMs\":3600000,\"cacheScope\":\"public\""
#define MAX_ID_BYTES 256
#define MAX_NAME_BYTES 128

/* The first needs no handshake. The others differ in nothing that is served here. */
static const char *const versions[] = { "2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26" };

static bool
same(const char *text, const char *other)
{
	return text != NULL && other != NULL && strcmp(text, other) == 0;
}

static bool
has_handshake(const char *version)
{
	for (size_t i = 1; i < MG_COUNT(versions); i++)
		if (same(version, versions[i]))
			return true;
	return false;
}

static json_t *
version_list(void)
{
	json_t *list = json_array();

	for (size_t i = 0; i < MG_COUNT(versions); i++)
		json_array_append_new(list, json_string(versions[i]));
	return list;
}

static bool
refuse_version(struct mcp_call *mcp, const char *version)
{
	mcp_error(mcp, MCP_UNKNOWN_VERSION,
	    json_pack("{soso}", "supported", version_list(), "requested", mg_json_text(version)),
	    "this protocol version is not supported");
	return false;
}

/* A header may carry its value as =?base64?VALUE?=. */
static bool
names(const char *header, const char *name)
{
	static const char start[] = "=?base64?";
	unsigned char decoded[MAX_NAME_BYTES];
	const char *end;
	size_t length;

	if (header == NULL || name == NULL || strncmp(header, start, strlen(start)) != 0)
		return same(header, name);
	header += strlen(start);
	return sodium_base642bin(decoded, sizeof decoded, header, strlen(header), NULL, &length,
		   &end, sodium_base64_VARIANT_ORIGINAL) == 0 &&
	    same(end, "?=") && length == strlen(name) && memcmp(decoded, name, length) == 0;
}

static const char *
wrong_header(
    const struct mcp_call *mcp, const char *version, const char *method, const json_t *params)
{
	if (!same(mcp->version_header, version))
		return "MCP-Protocol-Version";
	if (!same(mcp->method_header, method))
		return "Mcp-Method";
	if (same(method, "tools/call") &&
	    !names(mcp->name_header, mg_json_cstring(json_object_get(params, "name"))))
		return "Mcp-Name";
	return NULL;
}

static bool
check_version(struct mcp_call *mcp, const char *method, const json_t *params)
{
	const json_t *meta = json_object_get(params, "_meta");
	const char *version = mg_json_cstring(json_object_get(meta, META "protocolVersion"));
	const char *header = mcp->version_header, *wrong;

	mcp->stateless = (version != NULL && !has_handshake(version)) ||
	    same(header, versions[0]) || same(method, "server/discover");
	if (!mcp->stateless)
		return header == NULL || has_handshake(header) || same(method, "initialize") ||
		    refuse_version(mcp, header);
	if (version == NULL || !json_is_object(json_object_get(meta, META "clientCapabilities")))
		mcp_error(mcp, MCP_INVALID_PARAMS, NULL,
		    "_meta needs " META "protocolVersion and " META "clientCapabilities");
	else if (!mcp->relayed && (wrong = wrong_header(mcp, version, method, params)) != NULL)
		mcp_error(mcp, MCP_HEADER_MISMATCH, NULL,
		    "the %s header is missing, or differs from the body", wrong);
	else
		return same(version, versions[0]) || refuse_version(mcp, version);
	return false;
}

static void
call_tool(struct mcp_call *mcp, const json_t *params)
{
	const char *name = mg_json_cstring(json_object_get(params, "name"));
	const json_t *arguments = mg_json_get(params, "arguments");

	if (arguments != NULL && !json_is_object(arguments))
		mcp_error(mcp, MCP_INVALID_PARAMS, NULL, "\"arguments\" must be an object");
	else if (name == NULL || !mcp_read_tool(mcp, name, arguments))
		mcp_error(mcp, MCP_INVALID_PARAMS, NULL,
		    "no such tool; the tools are describe, query, execute and rehearse");
	else
		mcp->action = MCP_RUN;
}

static void
answer(struct mcp_call *mcp, const char *method, const json_t *params)
{
	MG_AUTO_BUFFER members = { 0 };

	if (same(method, "tools/list")) {
		mcp_list_tools(&members);
		mg_buffer_puts(&members, mcp->stateless ? CACHED : "");
	} else if (same(method, "server/discover")) {
		json_auto_t *list = version_list();

		mg_buffer_puts(&members, "\"supportedVersions\":");
		mg_json_append(&members, list, 0);
		mg_buffer_printf(
		    &members, "," CAPABILITIES ",\"instructions\":\"%s\"" CACHED, mcp_instructions);
	} else if (!mcp->stateless && same(method, "initialize")) {
		const char *wish = mg_json_cstring(json_object_get(params, "protocolVersion"));

		mg_buffer_printf(&members,
		    "\"protocolVersion\":\"%s\"," CAPABILITIES ",\"serverInfo\":" MCP_SERVER_INFO
		    ",\"instructions\":\"%s\"",
		    has_handshake(wish) ? wish : versions[1], mcp_instructions);
		mcp->action = MCP_START;
	} else if (!mcp->stateless && same(method, "ping")) {
		mg_buffer_puts(&members, "");
	} else {
		mcp_error(mcp, MCP_NO_METHOD, NULL, "no such method; this server has only tools");
		return;
	}
	if (members.failed)
		mcp->answer.failed = true;
	else
		mcp_result(mcp, members.data);
}

void
mcp_read_id(struct mcp_call *mcp, const json_t *id)
{
	if (json_is_integer(id) || (json_is_string(id) && json_string_length(id) <= MAX_ID_BYTES))
		mg_json_append(&mcp->id, id, JSON_ENCODE_ANY);
}

void
mcp_read(struct mcp_call *mcp, const json_t *body)
{
	const char *method = mg_json_cstring(json_object_get(body, "method"));
	const json_t *id = json_object_get(body, "id"), *params = mg_json_get(body, "params");

	mcp_read_id(mcp, id);
	if (!same(mg_json_cstring(json_object_get(body, "jsonrpc")), "2.0") || method == NULL ||
	    (params != NULL && !json_is_object(params))) {
		mcp_error(mcp, MCP_INVALID_REQUEST, NULL,
		    "a message needs \"jsonrpc\": \"2.0\" and a method, and its params are an object");
	} else if (id == NULL) {
		if (same(method, "notifications/cancelled"))
			mcp_read_id(mcp, json_object_get(params, "requestId"));
		mcp->action = mcp->id.length > 0 ? MCP_CANCEL : MCP_ACCEPT;
	} else if (mcp->id.length == 0) {
		mcp_error(mcp, MCP_INVALID_REQUEST, NULL,
		    "an id is an integer, or a string of up to 256 bytes");
	} else if (check_version(mcp, method, params)) {
		if (same(method, "tools/call"))
			call_tool(mcp, params);
		else
			answer(mcp, method, params);
	}
}
