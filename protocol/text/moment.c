#include "protocol/text/moment.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "protocol/text/units.h"
#include "shm/clock.h"

#define DIGITS "0123456789"
#define US_PER_S 1000000

/* Returns what follows the digits. */
static const char *
read_fraction(const char *text, int64_t *us)
{
	for (int64_t unit = US_PER_S / 10; *text >= '0' && *text <= '9'; unit /= 10)
		*us += unit * (*text++ - '0');
	return text;
}

static bool
parse_date(const char *text, int64_t *unix_us)
{
	struct tm parts = { 0 };
	const char *rest = strptime(text, "%F", &parts);
	int day = parts.tm_mday;
	int64_t us = 0;
	long offset;

	if (rest == NULL || strspn(text, DIGITS) != sizeof "YYYY" - 1)
		return false;
	if (*rest == 'T' || *rest == ' ')
		rest = strptime(rest + 1, "%R", &parts);
	if (rest != NULL && *rest == ':' && (rest = strptime(rest, ":%S", &parts)) != NULL &&
	    *rest == '.')
		rest = read_fraction(rest + 1, &us);
	if (rest != NULL && *rest != '\0')
		rest = strptime(rest, " %z", &parts);
	offset = parts.tm_gmtoff;
	*unix_us = ((int64_t)timegm(&parts) - offset) * US_PER_S + us;
	return rest != NULL && *rest == '\0' && parts.tm_mday == day;
}

bool
mg_moment_parse(const char *text, int64_t *unix_us)
{
	int64_t ago_ms, now_us = mg_unix_us();

	if (mg_duration_parse(text, &ago_ms))
		*unix_us = now_us - 1000 * MIN(ago_ms, now_us / 1000);
	else if (!parse_date(text, unix_us))
		return false;
	*unix_us = MAX(*unix_us, 0);
	return true;
}

bool
mg_moment_parse_epoch(const char *text, int64_t *epoch)
{
	if (*text == '\0' || text[strspn(text, DIGITS)] != '\0')
		return mg_moment_parse(text, epoch);
	errno = 0;
	*epoch = strtoll(text, NULL, 10);
	return errno == 0;
}
