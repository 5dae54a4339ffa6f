#include "protocol/text/fingerprint.h"

#include "protocol/text/lexer.h"

/* FNV-1a. A fingerprint only groups queries for people to read, so nothing rests on collisions
 * being hard to make, and every query pays for it. */
#define FNV_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

static uint64_t
add_token(uint64_t hash, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		unsigned c = (unsigned char)text[i];

		hash = (hash ^ (c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c)) * FNV_PRIME;
	}
	return (hash ^ ' ') * FNV_PRIME;
}

static bool
is_value(struct mg_token token)
{
	return token.kind == MG_TOKEN_STRING || token.kind == MG_TOKEN_BLOB ||
	    token.kind == MG_TOKEN_NUMBER || token.kind == MG_TOKEN_PARAMETER;
}

uint64_t
mg_fingerprint(uint64_t before, const char *sql, size_t length)
{
	struct mg_lexer lexer = { sql, sql + length };
	uint64_t hash = before != 0 ? before : FNV_BASIS;
	struct mg_token token;

	while (mg_lexer_seek_statement(&lexer)) {
		while ((token = mg_lexer_next(&lexer)).kind != MG_TOKEN_END &&
		    token.kind != MG_TOKEN_SEMICOLON)
			hash = is_value(token) ? add_token(hash, "?", 1)
					       : add_token(hash, token.text, token.length);
		hash = add_token(hash, ";", 1);
	}
	return hash != 0 ? hash : FNV_BASIS;
}
