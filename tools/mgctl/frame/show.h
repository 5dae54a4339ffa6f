/* tools/mgctl/frame/show.h: a command's answer is JSON. It is printed as such under --json, and
 * otherwise for people. Either way nothing in it can act on a terminal. The JSON is borrowed. */
#pragma once
#include <jansson.h>
#include <stdio.h>

#include "tools/mgctl/frame/command.h"

enum field_kind {
	FIELD_PLAIN, /* as it is; null is "-", booleans are "yes" and "no" */
	FIELD_SIZE, /* bytes */
	FIELD_DURATION, /* milliseconds */
	FIELD_TIME, /* Unix milliseconds */
	FIELD_COUNT, /* a large number, rounded */
};

struct field {
	const char *heading; /* NULL ends a list */
	const char *key; /* "usage.queries" reaches into an object */
	enum field_kind kind;
};

#define FIELDS(...) ((const struct field[]){ __VA_ARGS__, { 0 } })
/* What a tenant uses now. */
#define BUDGET_FIELDS \
	{ "CPU%", "budgets.cpu_percent", FIELD_PLAIN }, \
	    { "MEMORY", "budgets.memory_bytes", FIELD_SIZE }, \
	{ \
		"DISK", "budgets.disk_bytes", FIELD_SIZE \
	}

/* An array of objects, as a table with these columns. */
void show_list(const struct call *, const struct field *, const json_t *rows);
/* An object, one "key  value" line for each of its members and theirs, in order. */
void show_object(const struct call *, const json_t *);

/* The same without regard to --json. */
void show_table(FILE *, const struct field *, const json_t *rows);
void show_json(const json_t *);
/* Copies JSON text, spelling as \uNNNN the characters that a terminal would act on. */
void show_json_text(const char *, size_t length);

/* A member's text, or "" if it has none; and its integer, or 0. */
const char *member_text(const json_t *, const char *key);
json_int_t member_number(const json_t *, const char *key);

/* Sorts an array of objects by a member that holds numbers or text. Equal rows keep their order. */
void rows_sort(json_t *rows, const char *key, bool descending);
/* A new array of the same rows, last first. */
json_t *rows_reversed(const json_t *rows);
