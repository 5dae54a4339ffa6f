#include "tools/mgctl/shell/number.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define BLANKS " \t"
#define MOST_LENGTH 100
#define EXACT_DIGITS 15 /* before the mark: a double holds these */

struct reading {
	const char *at;
	char plain[MOST_LENGTH + 1], *end;
};

static size_t
take(struct reading *reading, const char *set, size_t most)
{
	size_t length = strspn(reading->at, set);

	length = length < most ? length : most;
	reading->end = mempcpy(reading->end, reading->at, length);
	reading->at += length;
	return length;
}

static size_t
take_whole_part(struct reading *reading, char mark)
{
	char group = mark == '.' ? ',' : '.';
	bool zero = *reading->at == '0';
	size_t digits = take(reading, DIGITS, MOST_LENGTH);

	if (mark == '\0' || zero || digits == 0 || digits > 3)
		return digits;
	while ((*reading->at == group || *reading->at == ' ') &&
	    strspn(reading->at + 1, DIGITS) == 3) {
		reading->at++;
		digits += take(reading, DIGITS, 3);
	}
	return digits;
}

enum spelling
number_read(const char *text, char mark, struct mgc_value *out)
{
	struct reading reading = { .at = text + strspn(text, BLANKS) };
	bool code = *reading.at == '+', real = false;
	size_t whole, fraction = 0;

	if (*reading.at == '\0')
		return SPELLS_NOTHING;
	if (strnlen(text, MOST_LENGTH) == MOST_LENGTH)
		return SPELLS_TEXT;
	reading.end = reading.plain;
	take(&reading, "+-", 1);
	code |= reading.at[0] == '0' && strspn(reading.at, DIGITS) > 1;
	whole = take_whole_part(&reading, mark);
	if (*reading.at == (mark != '\0' ? mark : '.')) {
		reading.at++;
		*reading.end++ = '.';
		fraction = take(&reading, DIGITS, MOST_LENGTH);
		real = true;
	}
	if (take(&reading, "eE", 1) > 0) {
		/* Such as 12E45, which is as likely a part number. */
		code |= take(&reading, "+-", 1) == 0 && !real;
		real = true;
		if (take(&reading, DIGITS, MOST_LENGTH) == 0)
			return SPELLS_TEXT;
	}
	if (whole + fraction == 0 || reading.at[strspn(reading.at, BLANKS)] != '\0')
		return SPELLS_TEXT;
	errno = 0;
	*out = (struct mgc_value){ MGC_INTEGER, .integer = strtoll(reading.plain, NULL, 10) };
	if (!real && errno == 0)
		return code ? SPELLS_CODE : SPELLS_INTEGER;
	*out = (struct mgc_value){ MGC_REAL, .real = strtod(reading.plain, NULL) };
	return code || errno != 0 || whole > EXACT_DIGITS ? SPELLS_CODE : SPELLS_REAL;
}
