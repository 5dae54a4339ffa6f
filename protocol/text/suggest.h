/* protocol/text/suggest.h: the known word that a mistyped one was most likely meant to be.
 * Start with { .typed = word }, offer each known word, then read "best". */
#pragma once
#include <stddef.h>

struct mg_suggestion {
	const char *typed;
	const char *best; /* one of the words offered, or NULL if none is near */
	size_t distance;
};

void mg_suggest(struct mg_suggestion *, const char *known);
