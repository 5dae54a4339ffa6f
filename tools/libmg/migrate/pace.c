#include "tools/libmg/migrate/pace.h"

#define USUAL_JOBS 4
#define QUICK_JOBS 8
#define IDLE_SERVER_JOBS 32
#define QUICK_MS 100
#define IDLE_STREAK 32
#define SMALL_BYTES (INT64_C(4) << 20)

void
pace_note(struct pace *pace, int64_t elapsed_ms, bool idle, bool alone)
{
	if (elapsed_ms >= QUICK_MS)
		pace->doubt = IDLE_STREAK;
	else
		pace->doubt = idle && pace->doubt > 0 ? pace->doubt - 1 : 0;
	pace->alone = alone;
}

int64_t
pace_places(const struct pace *pace, int64_t size)
{
	if (pace->asked > 0)
		return pace->asked;
	if (pace->doubt > 0 || !pace->alone)
		return USUAL_JOBS;
	return size <= SMALL_BYTES ? IDLE_SERVER_JOBS : QUICK_JOBS;
}

int64_t
pace_most(const struct pace *pace)
{
	return pace->asked > 0 ? pace->asked : IDLE_SERVER_JOBS;
}
