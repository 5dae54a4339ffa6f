/* protocol/rows/number.h: numbers as text, whatever the locale. Each function needs room for
 * MG_NUMBER_SIZE bytes, adds no NUL, and returns the end of what it wrote. */
#pragma once
#include <stdint.h>

#define MG_NUMBER_SIZE 40
/* Reals of at least this size, and below 1e16, are written without an exponent. */
#define MG_REAL_MIN_PLAIN 0.0001

char *mg_integer_text(char *, int64_t);
/* A finite real, in the fewest digits that read back as it, and always with a point or an
 * exponent: 1.0, -0.0, 0.30000000000000004, 1e-7, 1.5e+300. */
char *mg_real_text(char *, double);
