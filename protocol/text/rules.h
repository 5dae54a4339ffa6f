/* protocol/text/rules.h: the tables and columns that a credential is allowed or denied, as text.
 * Each rule is a line: "+" to allow or "-" to deny, then TABLE or TABLE.COLUMN. A name may be in
 * double quotes, and must be if it has a dot, a comma, a star or a quote. */
#pragma once
#include "protocol/api/error.h"
#include "protocol/text/buffer.h"

#define MG_RULES_MAX 8192 /* bytes of all of a credential's rules */
#define MG_RULE_MAX 255

struct mg_rule {
	bool allows;
	const char *text; /* as it was given; it lies in the rules, and ends after its length */
	size_t length;
	char table[MG_RULE_MAX + 1], column[MG_RULE_MAX + 1]; /* the second is empty for a table */
};

/* Adds a rule, or says what is wrong with it. The text may be NULL, which is wrong. */
bool mg_rules_add(struct mg_buffer *rules, bool allows, const char *text, struct mg_error *);
/* Reads the first rule and moves past it. Returns false at the end, or at a malformed one. */
bool mg_rules_next(const char **rules, struct mg_rule *out);
bool mg_rules_valid(const char *rules);
