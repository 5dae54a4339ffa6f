/* tools/bench/native/measure.h: what the measuring programs share. Each prints one JSON object,
 * and exits with a message at the first failure or wrong answer. */
#pragma once
#include <stddef.h>

#include "shm/clock.h"

/* Keys have a fixed number of digits, so a request's length does not depend on its key.
 * tools/bench/data.py makes the table that holds them. */
#define FIRST_KEY 1000000
#define KEY_COUNT 100000
#define KEY_MARK "#######"
#define VALUE_OFFSET 10000000 /* a row's value is its key plus this */

/* Zero is empty. */
struct samples {
	int64_t *ns;
	size_t count, capacity;
};

long random_key(void);
/* A positive number from the command line. */
double parse_number(const char *);
void samples_add(struct samples *, int64_t ns);
/* Prints their count, rate, median and 99th percentile, and frees them. */
void samples_report(struct samples *, int64_t elapsed_ns);
