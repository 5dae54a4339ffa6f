#include "protocol/text/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

#define LONGEST_WORD 64
#define SHORTEST_PART 4

static bool
alike(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, changes and swaps of neighbours count one each. Case is free. */
static size_t
edits(const char *a, size_t a_length, const char *b, size_t b_length)
{
	unsigned char cost[LONGEST_WORD + 1][LONGEST_WORD + 1];

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			size_t least = i + j;

			if (i > 0 && j > 0) {
				least = MIN(cost[i - 1][j], cost[i][j - 1]) + 1U;
				least = MIN(
				    least, cost[i - 1][j - 1] + (size_t)!alike(a[i - 1], b[j - 1]));
			}
			if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) &&
			    alike(a[i - 2], b[j - 1]))
				least = MIN(least, cost[i - 2][j - 2] + 1U);
			cost[i][j] = (unsigned char)least;
		}
	}
	return cost[a_length][b_length];
}

void
mg_suggest(struct mg_suggestion *suggestion, const char *known)
{
	size_t typed_length = strlen(suggestion->typed), known_length = strlen(known), distance;
	bool near;

	if (typed_length > LONGEST_WORD || known_length > LONGEST_WORD)
		return;
	distance = edits(suggestion->typed, typed_length, known, known_length);
	near = distance <= MAX(1, MAX(typed_length, known_length) / 3) ||
	    (typed_length >= SHORTEST_PART && strcasestr(known, suggestion->typed) != NULL);
	if (near && (suggestion->best == NULL || distance < suggestion->distance)) {
		suggestion->best = known;
		suggestion->distance = distance;
	}
}
