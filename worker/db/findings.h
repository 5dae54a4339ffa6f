/* worker/db/findings.h: a list of what is wrong with a database, for the operator. */
#pragma once
#include <jansson.h>

#include "worker/worker.h"

/* Together these keep a report within a message, even if every byte needs an escape. */
#define MOST_FINDINGS 20
#define FINDING_SIZE 250

/* Adds a line to the array, unless that is NULL or full, or has the line already. */
bool findings_add(struct worker *, json_t *findings, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
