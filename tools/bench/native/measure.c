#include "tools/bench/native/measure.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

long
random_key(void)
{
	static int seeded;

	if (!seeded++)
		srand48(getpid());
	return FIRST_KEY + lrand48() % KEY_COUNT;
}

double
parse_number(const char *text)
{
	char *end;
	double number = strtod(text, &end);

	if (*end != '\0' || !(number > 0))
		errx(EXIT_FAILURE, "\"%s\" is not a positive number", text);
	return number;
}

void
samples_add(struct samples *samples, int64_t ns)
{
	if (samples->count == samples->capacity) {
		samples->capacity = 2 * samples->capacity + 1024;
		if ((samples->ns = reallocarray(samples->ns, samples->capacity, sizeof ns)) == NULL)
			err(EXIT_FAILURE, "samples");
	}
	samples->ns[samples->count++] = ns;
}

static int
compare(const void *a, const void *b)
{
	int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;

	return (x > y) - (x < y);
}

static double
percentile_ms(const struct samples *sorted, size_t percent)
{
	size_t rank = (sorted->count * percent + 99) / 100;

	return (double)sorted->ns[rank - 1] / MG_NS_PER_MS;
}

void
samples_report(struct samples *samples, int64_t elapsed_ns)
{
	if (samples->count == 0)
		errx(EXIT_FAILURE, "nothing finished in the time given");
	qsort(samples->ns, samples->count, sizeof *samples->ns, compare);
	printf("{\"count\": %zu, \"rate\": %f, \"median_ms\": %f, \"p99_ms\": %f}\n",
	    samples->count, (double)samples->count * MG_NS_PER_S / (double)elapsed_ns,
	    percentile_ms(samples, 50), percentile_ms(samples, 99));
	free(samples->ns);
}
