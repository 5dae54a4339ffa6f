/* tools/mgctl/commands/areas.h: the command tables, in the order of --help. */
#pragma once
#include "tools/mgctl/frame/command.h"

#define AREAS(X) \
	X(sql_commands, "SQL") \
	X(mcp_commands, "Agents") \
	X(query_commands, "Queries") \
	X(insight_commands, "Costs") \
	X(receipt_commands, "Receipts") \
	X(migrate_commands, "Migrations") \
	X(tenant_commands, "Tenants") \
	X(archive_commands, "The archive") \
	X(credential_commands, "Credentials") \
	X(server_commands, "The server") \
	X(tool_commands, "This tool")

#define AS_DECLARATION(table, title) extern const struct command table[];
AREAS(AS_DECLARATION)
