#include "protocol/text/pragma.h"

static bool
at_end(struct mg_lexer lexer)
{
	return !mg_lexer_seek_statement(&lexer);
}

bool
mg_pragma_read(struct mg_lexer lexer, struct mg_pragma *out)
{
	struct mg_token name = mg_lexer_next(&lexer), after = mg_lexer_next(&lexer), value;

	if (mg_token_is_symbol(after, ".")) {
		name = mg_lexer_next(&lexer);
		after = mg_lexer_next(&lexer);
	}
	*out = (struct mg_pragma){ .name = mg_token_unquoted(name),
		.assigns = mg_token_is_symbol(after, "=") };
	if (!mg_token_is_symbol(after, "=("))
		return after.kind == MG_TOKEN_END ||
		    (after.kind == MG_TOKEN_SEMICOLON && at_end(lexer));
	do
		value = mg_lexer_next(&lexer);
	while (mg_token_is_symbol(value, "=+-"));
	out->value = mg_token_unquoted(value);
	return value.kind != MG_TOKEN_END && value.kind != MG_TOKEN_SEMICOLON &&
	    (out->assigns || mg_token_is_symbol(mg_lexer_next(&lexer), ")")) && at_end(lexer);
}
