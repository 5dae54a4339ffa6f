/* tools/mgctl/sql/literal.h: the values of a dump, spelled so that the server reads them. */
#pragma once
#include "protocol/text/buffer.h"
#include "protocol/text/lexer.h"

/* Whether an INSERT has values that need another spelling. If so, the buffer has all of the new
 * statement, unless it has failed. */
bool literal_respell(struct mg_buffer *, struct mg_lexer insert);
