#include "tools/bench/native/mix.h"

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/bench/native/measure.h"

#define MOST_TENANTS 10000

static double
next_number(const char **text, char separator)
{
	char *end;
	double number = strtod(*text, &end);

	if (*end != separator || !(number >= 0))
		errx(EXIT_FAILURE, "a mix is TENANTS,SKEW,KEYS,WRITES");
	*text = end + 1;
	return number;
}

struct mix
mix_parse(const char *text)
{
	struct mix mix = { .tenants = (size_t)next_number(&text, ',') };
	double skew = next_number(&text, ','), sum = 0;

	mix.keys = (long)next_number(&text, ',');
	mix.writes = next_number(&text, '\0');
	if (mix.tenants < 1 || mix.tenants > MOST_TENANTS || mix.keys < 1)
		errx(EXIT_FAILURE, "a mix has 1 to %d tenants, and at least one key", MOST_TENANTS);
	if ((mix.shares = calloc(mix.tenants, sizeof *mix.shares)) == NULL)
		err(EXIT_FAILURE, "mix");
	for (size_t i = 0; i < mix.tenants; i++)
		mix.shares[i] = sum += pow((double)i + 1, -skew);
	return mix;
}

struct pick
mix_pick(const struct mix *mix)
{
	long key = FIRST_KEY + (random_key() - FIRST_KEY) % mix->keys;
	double point = drand48() * mix->shares[mix->tenants - 1];
	size_t low = 0, high = mix->tenants - 1;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (mix->shares[middle] > point)
			high = middle;
		else
			low = middle + 1;
	}
	return (struct pick){ low, key, drand48() < mix->writes };
}

static void
replace(char *text, const char *mark, long number)
{
	size_t length = strlen(mark);

	while ((text = strstr(text, mark)) != NULL)
		for (long rest = number, i = (long)length - 1; i >= 0; i--, rest /= 10)
			text[i] = (char)('0' + rest % 10);
}

size_t
mix_fill(char *out, size_t room, const char *text, struct pick pick)
{
	size_t length = strlen(text);

	if (length >= room)
		errx(EXIT_FAILURE, "a request is too long");
	memcpy(out, text, length + 1);
	replace(out, KEY_MARK, pick.key);
	replace(out, TENANT_MARK, (long)pick.tenant);
	return length;
}
