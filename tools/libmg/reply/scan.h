/* tools/libmg/reply/scan.h: one pass over the JSON of a result, which builds no tree.
 * The text ends in a NUL, which no token can hold, so nothing here reads past it. Values are
 * decoded where they stand: their bytes lie in the text, which is no longer JSON afterwards.
 * Functions skip leading white space, and return false for anything malformed. */
#pragma once
#include "tools/libmg/mg.h"

struct scan {
	char *at;
	const char *end;
	/* Asked after every SCAN_STRIDE bytes whether to go on. */
	bool (*check)(void *arg);
	void *arg;
	const char *checked;
};

#define SCAN_STRIDE ((ptrdiff_t)64 << 10)

static inline char
scan_peek(struct scan *scan)
{
	while (*scan->at == ' ' || *scan->at == '\n' || *scan->at == '\r' || *scan->at == '\t')
		scan->at++;
	return *scan->at;
}

static inline bool
scan_take(struct scan *scan, char mark)
{
	if (*scan->at != mark && scan_peek(scan) != mark)
		return false;
	scan->at++;
	return true;
}

static inline bool
scan_may_go_on(struct scan *scan)
{
	if (scan->at - scan->checked < SCAN_STRIDE)
		return true;
	scan->checked = scan->at;
	return scan->check(scan->arg);
}

static inline bool
scan_finished(struct scan *scan)
{
	return scan_peek(scan) == '\0' && scan->at == scan->end;
}

/* A typed value. */
bool scan_value(struct scan *, struct mgc_value *);
/* A member's name and its colon. */
bool scan_key(struct scan *, const char **key);
/* Checks any value, and changes none of it. Counts its members or elements. */
bool scan_skip(struct scan *, size_t *count);
