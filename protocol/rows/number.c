#include "protocol/rows/number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/rows/shortest.h"

/* Digits before the point, in the range that has no exponent. 0.0001 has -3. */
#define MIN_POINT (-3)
#define MAX_POINT 16

static int
count_digits(uint64_t number)
{
	static const uint64_t powers[] = { 0, 10, 100, 1000, 10000, 100000, 1000000, 10000000,
		100000000, 1000000000, 10000000000, 100000000000, 1000000000000, 10000000000000,
		100000000000000, 1000000000000000, 10000000000000000, 100000000000000000,
		1000000000000000000, 10000000000000000000U };
	int estimate = (64 - __builtin_clzll(number | 1)) * 1233 >> 12; /* log10(2) times 2^12 */

	return estimate + (number >= powers[estimate]);
}

#define TEN_PAIRS(d) d "0" d "1" d "2" d "3" d "4" d "5" d "6" d "7" d "8" d "9"

static char *
put_digits(char *out, uint64_t number, int count)
{
	static const char pairs[] =
	    TEN_PAIRS("0") TEN_PAIRS("1") TEN_PAIRS("2") TEN_PAIRS("3") TEN_PAIRS("4")
		TEN_PAIRS("5") TEN_PAIRS("6") TEN_PAIRS("7") TEN_PAIRS("8") TEN_PAIRS("9");
	int left = count;

	for (; left >= 2; left -= 2, number /= 100)
		memcpy(out + left - 2, pairs + 2 * (number % 100), 2);
	if (left == 1)
		*out = (char)('0' + number);
	return out + count;
}

char *
mg_integer_text(char *out, int64_t integer)
{
	uint64_t size = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;

	*out = '-';
	return put_digits(out + (integer < 0), size, count_digits(size));
}

/* The digits, with a point after the first few unless that is all of them. */
static char *
put_pointed(char *out, uint64_t digits, int count, int point)
{
	char *end = put_digits(out + 1, digits, count), next = '.';

	for (int i = point; i >= 0; i--) {
		char moved = out[i];

		out[i] = next;
		next = moved;
	}
	return end - (point == count);
}

char *
mg_real_text(char *out, double real)
{
	struct mg_decimal decimal = real == 0 ? (struct mg_decimal){ 0 } : mg_shortest(real);
	int count = count_digits(decimal.digits), point = count + decimal.exponent;

	if (signbit(real))
		*out++ = '-';
	if (point < MIN_POINT || point > MAX_POINT) {
		out = put_pointed(out, decimal.digits, count, 1);
		out = mempcpy(out, point > 0 ? "e+" : "e-", 2);
		return mg_integer_text(out, abs(point - 1));
	}
	if (point <= 0) {
		out = put_digits(mempcpy(out, "0.", 2), 0, -point);
		return put_digits(out, decimal.digits, count);
	}
	if (point < count)
		return put_pointed(out, decimal.digits, count, point);
	out = put_digits(put_digits(out, decimal.digits, count), 0, point - count);
	return mempcpy(out, ".0", 2);
}
