/* protocol/sqlite/statement.h: a local statement that is finalized when its block is left. */
#pragma once
#include <sqlite3.h>

#define MG_AUTO_STATEMENT __attribute__((cleanup(mg_statement_finalize))) sqlite3_stmt

static inline void
mg_statement_finalize(sqlite3_stmt **statement)
{
	sqlite3_finalize(*statement);
}
