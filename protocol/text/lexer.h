/* protocol/text/lexer.h: SQL text as tokens, split where SQLite splits it. Tokens point into the
 * text. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "protocol/text/buffer.h"

enum mg_token_kind {
	MG_TOKEN_END,
	MG_TOKEN_SPACE, /* or a byte-order mark */
	MG_TOKEN_COMMENT, /* a line comment ends before its newline */
	MG_TOKEN_WORD, /* a keyword or a bare name */
	MG_TOKEN_NAME, /* "quoted", `quoted` or [quoted] */
	MG_TOKEN_STRING,
	MG_TOKEN_BLOB,
	MG_TOKEN_NUMBER,
	MG_TOKEN_PARAMETER, /* with its sigil */
	MG_TOKEN_SEMICOLON,
	MG_TOKEN_SYMBOL, /* any other single byte */
};

struct mg_token {
	enum mg_token_kind kind;
	const char *text;
	size_t length;
	bool unclosed; /* the text ends inside this quote or block comment */
};

/* A reading position. Copy it to look ahead. */
struct mg_lexer {
	const char *next, *end;
};

/* Both count from 1, the column in characters. */
struct mg_position {
	size_t line, column;
};

/* The next token, whatever it is. */
struct mg_token mg_lexer_raw(struct mg_lexer *);
/* The next token that is not space or a comment. */
struct mg_token mg_lexer_next(struct mg_lexer *);
/* Moves past space, comments and empty statements. Returns whether a statement starts there. */
bool mg_lexer_seek_statement(struct mg_lexer *);
/* Moves past the statement that starts here, with its semicolon and any trigger body. Returns
 * false if the text ends before that semicolon. */
bool mg_lexer_skip_statement(struct mg_lexer *);

/* Whether the token is this word, given in capitals. */
bool mg_token_is(struct mg_token, const char *word);
/* The same for any of a list that ends with NULL. */
bool mg_token_in(struct mg_token, const char *const words[]);
/* Whether the token is one of these symbols. */
bool mg_token_is_symbol(struct mg_token, const char *any_of);
/* Whether it is a line comment with text after a carriage return, which does not end it. */
bool mg_token_hides_line(struct mg_token);
/* A quoted name or string as a word, with doubled quotes left in it. Any other token as it is. */
struct mg_token mg_token_unquoted(struct mg_token);
/* Appends what a quoted name or string stands for, or any other token as it is. */
void mg_token_unquote(struct mg_buffer *, struct mg_token);
struct mg_position mg_text_position(const char *text, const char *at);
