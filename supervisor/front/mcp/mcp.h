/* supervisor/front/mcp/mcp.h: one message of the Model Context Protocol. A tool call is one query;
 * every other message is answered from constants. Nothing is kept between messages. */
#pragma once
#include "supervisor/front/json/call.h"

#define MCP_SESSION_HEADER "Mcp-Session-Id"
#define MCP_SERVER_INFO "{\"name\":\"mudguard\",\"version\":\"" MG_VERSION "\"}"

/* JSON-RPC's errors, and the protocol's own. */
enum mcp_error {
	MCP_PARSE_ERROR = -32700,
	MCP_INVALID_REQUEST = -32600,
	MCP_NO_METHOD = -32601,
	MCP_INVALID_PARAMS = -32602,
	MCP_HEADER_MISMATCH = -32020,
	MCP_UNKNOWN_VERSION = -32022,
};

enum mcp_action {
	MCP_ANSWER, /* the answer is ready */
	MCP_START, /* the same, and it starts a session */
	MCP_ACCEPT, /* a notification that needs nothing done */
	MCP_CANCEL, /* the id is that of the call to stop */
	MCP_RUN,
};

#define MCP_CURSOR_SIZE 256
#define MCP_MOST_TOKENS INT64_C(20000)

struct mcp_call {
	struct call call;

	/* What came with the body. Each header may be NULL. */
	const char *version_header, *method_header, *name_header;
	bool relayed; /* by mgctl mcp, from a transport that has no headers */
	struct mg_id owner;

	enum mcp_action action;
	struct mg_buffer id; /* as JSON; empty if there is none */
	bool stateless; /* it is of revision 2026-07-28 */
	unsigned status; /* of the answer */
	struct mg_buffer answer;
	char cursor[MCP_CURSOR_SIZE]; /* if the call continues a result */
	struct mg_buffer page;

	/* While it runs. */
	struct mg_id name; /* by which a cancel finds it */
	LIST_ENTRY(mcp_call) link;
};

/* message.c: sets the action. Any thread may call it. */
void mcp_read(struct mcp_call *, const json_t *body);
void mcp_read_id(struct mcp_call *, const json_t *id);

/* tools.c */
extern const char mcp_instructions[];
void mcp_list_tools(struct mg_buffer *);
/* Makes the job, or notes a flaw in the call's options. False if there is no such tool. */
bool mcp_read_tool(struct mcp_call *, const char *name, const json_t *arguments);
/* What to do about an error, or NULL if its message says enough. */
const char *mcp_advice(const struct mcp_call *, enum mg_code);

/* describe.c: takes the text to search for as its parameter. */
extern const char mcp_describe_sql[];

/* answer.c: each sets the answer and its status. */

/* The members of a result, without braces. */
void mcp_result(struct mcp_call *, const char *members);
/* Takes over the data, which may be NULL. */
void mcp_error(struct mcp_call *, enum mcp_error, json_t *data, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
/* A tool's result, which is this JSON object. */
void mcp_tool_result(struct mcp_call *, const struct mg_buffer *object, bool failed);
/* The status is NULL for a call that never became a query. */
void mcp_tool_failure(
    struct mcp_call *, enum mg_code, const char *message, const struct mg_status *);
/* The result of a change that was committed or rehearsed. */
void mcp_change_result(struct mcp_call *, const struct query_result *);
/* How a request is refused before its message is read. */
json_t *mcp_refusal(unsigned status, const char *code, const char *message);
