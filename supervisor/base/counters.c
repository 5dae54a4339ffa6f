#include "supervisor/base/counters.h"

#include "shm/clock.h"

const int64_t histogram_bounds_us[HISTOGRAM_BUCKETS] = { 100, 250, 500, 1000, 2500, 5000, 10000,
	25000, 50000, 100000, 250000, 500000, 1000000, 2500000, 5000000, 10000000, 30000000,
	300000000 };

void
histogram_observe(struct histogram *histogram, int64_t duration_ns)
{
	size_t bucket = 0;

	while (
	    bucket < HISTOGRAM_BUCKETS && duration_ns > histogram_bounds_us[bucket] * MG_NS_PER_US)
		bucket++;
	if (bucket < HISTOGRAM_BUCKETS)
		histogram->buckets[bucket]++;
	histogram->count++;
	histogram->sum_ns += duration_ns;
}
