/* protocol/rows/shortest.h: the decimal with the fewest digits that reads back as a given double;
 * of several, the nearest. Safe to call from any thread. */
#pragma once
#include <stdint.h>

/* digits * 10^exponent. The digits do not end in zero. */
struct mg_decimal {
	uint64_t digits;
	int exponent;
};

/* The real is finite and not zero. Its sign is ignored. */
struct mg_decimal mg_shortest(double);
