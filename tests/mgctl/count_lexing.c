/* Linked between mgctl and the lexer: says at the exit how many bytes were read as SQL. */
#include <stdio.h>

#include "protocol/text/lexer.h"

static long long lexed;

#define COUNTED(type, name) \
	type __real_##name(struct mg_lexer *); \
	type __wrap_##name(struct mg_lexer *); \
	type __wrap_##name(struct mg_lexer *lexer) \
	{ \
		const char *start = lexer->next; \
		type result = __real_##name(lexer); \
\
		lexed += lexer->next - start; \
		return result; \
	}

COUNTED(struct mg_token, mg_lexer_raw)
COUNTED(struct mg_token, mg_lexer_next)
COUNTED(bool, mg_lexer_seek_statement)
COUNTED(bool, mg_lexer_skip_statement)

__attribute__((destructor)) static void
report(void)
{
	fprintf(stderr, "lexed=%lld\n", lexed);
}
