/* reals COUNT: holds the text of numbers against the C library's: every power of two and of ten
 * with its neighbours, and COUNT seeded values of each of several kinds. */
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/rows/number.h"
#include "protocol/rows/shortest.h"

static unsigned long checked;

static uint64_t
random_bits(void)
{
	return (uint64_t)(uint32_t)mrand48() << 32 | (uint32_t)mrand48();
}

static double
from_decimal(uint64_t digits, int exponent)
{
	char text[MG_NUMBER_SIZE];

	snprintf(text, sizeof text, "%" PRIu64 "e%d", digits, exponent);
	return strtod(text, NULL);
}

static double
from_bits(uint64_t bits)
{
	double real;

	memcpy(&real, &bits, sizeof real);
	return real;
}

static void
require(bool holds, const char *fault, double real, const char *text)
{
	if (!holds) {
		printf("%a is written as %s, which %s\n", real, text, fault);
		exit(EXIT_FAILURE);
	}
}

/* printf rounds correctly, so if its digits read back at this length, they are the nearest. */
static bool
is_nearest(double size, struct mg_decimal decimal)
{
	char ours[MG_NUMBER_SIZE], theirs[MG_NUMBER_SIZE];
	int count = snprintf(ours, sizeof ours, "%" PRIu64, decimal.digits);

	snprintf(theirs, sizeof theirs, "%#.*e", count - 1, size);
	return strtod(theirs, NULL) != size ||
	    (ours[0] == theirs[0] && memcmp(ours + 1, theirs + 2, (size_t)count - 1) == 0);
}

static void
check_real(double real)
{
	char text[MG_NUMBER_SIZE + 1];
	double size = fabs(real);
	struct mg_decimal decimal;

	if (!isfinite(real) || real == 0)
		return;
	*mg_real_text(text, real) = '\0';
	decimal = mg_shortest(real);
	require(strtod(text, NULL) == real, "reads back differently", real, text);
	require(strpbrk(text, ".e") != NULL, "looks like an integer", real, text);
	require(decimal.digits < 10 ||
		(from_decimal(decimal.digits / 10, decimal.exponent + 1) != size &&
		    from_decimal(decimal.digits / 10 + 1, decimal.exponent + 1) != size),
	    "is not the shortest", real, text);
	require(is_nearest(size, decimal), "is not the nearest", real, text);
	checked++;
}

static void
check_neighbourhood(double real)
{
	check_real(nextafter(real, 0));
	check_real(real);
	check_real(nextafter(real, INFINITY));
}

static void
check_integer(int64_t integer)
{
	char ours[MG_NUMBER_SIZE + 1], theirs[MG_NUMBER_SIZE];

	*mg_integer_text(ours, integer) = '\0';
	snprintf(theirs, sizeof theirs, "%" PRId64, integer);
	require(strcmp(ours, theirs) == 0, "is another integer", (double)integer, ours);
	checked++;
}

int
main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;

	srand48(1);
	for (int exponent = -1074; exponent <= 1023; exponent++)
		check_neighbourhood(ldexp(1, exponent));
	for (int exponent = -324; exponent <= 308; exponent++)
		check_neighbourhood(from_decimal(1, exponent));
	for (uint64_t power = 1; power < INT64_MAX; power *= 10) {
		check_integer((int64_t)power - 1);
		check_integer(-(int64_t)power);
	}
	for (long i = 0; i < count; i++) {
		uint64_t bits = random_bits(), fewer = bits >> lrand48() % 64;

		check_real(from_bits(bits));
		check_real(from_bits(fewer));
		check_real(from_decimal(fewer, (int)(lrand48() % 60) - 40));
		check_real(ldexp((double)fewer, -(int)(lrand48() % 40)));
		check_integer((int64_t)(i % 2 == 0 ? fewer : -fewer));
	}
	printf("%lu numbers agree\n", checked);
	return EXIT_SUCCESS;
}
