/* protocol/text/pragma.h: the parts of a PRAGMA statement. */
#pragma once
#include "protocol/text/lexer.h"

/* Both are without their quotes. */
struct mg_pragma {
	struct mg_token name;
	struct mg_token value; /* without its sign; of kind MG_TOKEN_END if there is none */
	bool assigns; /* the value follows "=", and is not in brackets */
};

/* Reads what follows the word PRAGMA. Returns false if that is less or more than one pragma. */
bool mg_pragma_read(struct mg_lexer, struct mg_pragma *out);
