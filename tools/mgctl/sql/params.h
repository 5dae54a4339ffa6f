/* tools/mgctl/sql/params.h: the values of --param. */
#pragma once
#include "tools/libmg/mg.h"
#include "tools/mgctl/frame/command.h"

struct params {
	struct mgc_value *values;
	char **names; /* NULL if they go by position */
	size_t count;
};

/* The SQL decides whether they are NAME=VALUE, so a value that holds "=" is never misread.
 * Returns an exit code, having said what is wrong. Free them either way. */
int params_parse(struct params *, const struct call *, const char *sql, size_t length);
void params_free(struct params *);
