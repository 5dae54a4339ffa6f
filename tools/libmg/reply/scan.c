#include "tools/libmg/reply/scan.h"

#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/api/json.h"
#include "protocol/text/text.h"

#define MAX_DEPTH 16
#define MAX_DIGITS 19 /* that always fit in 64 bits */

static bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* Or -1. */
static int
hex_digit(char c)
{
	if (is_digit(c))
		return c - '0';
	return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

static bool
take_word(struct scan *scan, const char *word)
{
	size_t length = strlen(word);

	if (strncmp(scan->at, word, length) != 0)
		return false;
	scan->at += length;
	return true;
}

static bool
take_code_unit(struct scan *scan, uint32_t *unit)
{
	if (!take_word(scan, "\\u"))
		return false;
	*unit = 0;
	for (int i = 0; i < 4; i++) {
		int digit = hex_digit(*scan->at);

		if (digit == -1)
			return false;
		*unit = *unit << 4 | (uint32_t)digit;
		scan->at++;
	}
	return true;
}

static size_t
utf8_encode(uint32_t c, char out[4])
{
	static const unsigned char leads[] = { 0, 0, 0xc0, 0xe0, 0xf0 };
	size_t size = c < 0x80 ? 1 : c < 0x800 ? 2 : c < 0x10000 ? 3 : 4;

	for (size_t i = size - 1; i > 0; i--, c >>= 6)
		out[i] = (char)(0x80 | (c & 0x3f));
	out[0] = (char)(leads[size] | c);
	return size;
}

/* Returns the length of the character that an escape stands for, or 0. */
static size_t
take_escape(struct scan *scan, char out[4])
{
	static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
	const char *letter = memchr(letters, scan->at[1], sizeof letters - 1);
	uint32_t high, low;

	if (letter != NULL) {
		scan->at += 2;
		*out = meanings[letter - letters];
		return 1;
	}
	if (!take_code_unit(scan, &high))
		return 0;
	if (high < 0xd800 || high > 0xdfff)
		return utf8_encode(high, out);
	if (high >= 0xdc00 || !take_code_unit(scan, &low) || low < 0xdc00 || low > 0xdfff)
		return 0;
	return utf8_encode(0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00), out);
}

/* Passes characters that stand for themselves, and returns the byte that ended them. */
static char
take_plain(struct scan *scan)
{
	char *at = scan->at;
	uint32_t code_point;
	size_t size;

	do {
		while ((signed char)*at >= ' ' && *at != '"' && *at != '\\')
			at++;
		size = (signed char)*at < 0
		    ? mg_utf8_decode(at, (size_t)(scan->end - at), &code_point)
		    : 0;
		at += size;
	} while (size > 0);
	scan->at = at;
	return *at;
}

/* With no value to fill in, it only checks. */
static bool
take_string(struct scan *scan, struct mgc_value *value)
{
	char *start, *to, character[4];

	if (!scan_take(scan, '"'))
		return false;
	for (start = to = scan->at;;) {
		const char *run = scan->at;
		char stop = take_plain(scan);
		size_t length = (size_t)(scan->at - run);

		if (value != NULL && to != run)
			memmove(to, run, length);
		to += length;
		if (stop == '"')
			break;
		if (stop != '\\' || (length = take_escape(scan, character)) == 0 ||
		    !scan_may_go_on(scan))
			return false;
		if (value != NULL)
			memcpy(to, character, length);
		to += length;
	}
	scan->at++;
	if (value == NULL)
		return true;
	*to = '\0';
	*value = (struct mgc_value){ MGC_TEXT, (uint32_t)(to - start), .bytes = start };
	return to - start <= UINT32_MAX;
}

/* A number's digits as one integer, which is right if there are at most MAX_DIGITS. */
struct number {
	const char *text;
	uint64_t digits;
	size_t count, decimals;
	bool negative, has_exponent;
};

static size_t
take_digits(struct scan *scan, uint64_t *value)
{
	char *start = scan->at, *at = start;
	uint64_t sum = *value;

	for (; is_digit(*at); at++)
		sum = sum * 10 + (uint64_t)(*at - '0');
	*value = sum;
	scan->at = at;
	return (size_t)(at - start);
}

static bool
take_number(struct scan *scan, struct number *n)
{
	uint64_t exponent = 0;

	*n = (struct number){ .text = scan->at, .negative = *scan->at == '-' };
	scan->at += n->negative;
	n->count = take_digits(scan, &n->digits);
	if (n->count == 0 || (n->count > 1 && n->text[n->negative] == '0'))
		return false;
	if (*scan->at == '.') {
		scan->at++;
		if ((n->decimals = take_digits(scan, &n->digits)) == 0)
			return false;
		n->count += n->decimals;
	}
	n->has_exponent = *scan->at == 'e' || *scan->at == 'E';
	if (!n->has_exponent)
		return true;
	scan->at += scan->at[1] == '+' || scan->at[1] == '-' ? 2 : 1;
	return take_digits(scan, &exponent) > 0;
}

/* The host's locale may have a decimal comma. */
static locale_t c_locale;

static void
make_c_locale(void)
{
	c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

static bool
to_real(const struct number *n, struct mgc_value *value)
{
	static const double powers[MAX_DIGITS] = { 1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9,
		1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18 };
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	*value = (struct mgc_value){ .type = MGC_REAL };
	/* Both operands are exact, so the one rounding of the division is the right one. */
	if (!n->has_exponent && n->count <= MAX_DIGITS && n->digits <= MG_JSON_MAX_SAFE) {
		value->real = (double)n->digits / powers[n->decimals];
		value->real = n->negative ? -value->real : value->real;
		return true;
	}
	pthread_once(&once, make_c_locale);
	if (c_locale == (locale_t)0)
		return false;
	value->real = strtod_l(n->text, NULL, c_locale);
	return isfinite(value->real);
}

static bool
is_integer(const struct number *n)
{
	return n->decimals == 0 && !n->has_exponent;
}

static bool
to_integer(const struct number *n, uint64_t largest, struct mgc_value *value)
{
	*value = (struct mgc_value){ MGC_INTEGER,
		.integer = (int64_t)(n->negative ? -n->digits : n->digits) };
	return is_integer(n) && n->count <= MAX_DIGITS && n->digits <= largest;
}

static bool
take_hex(struct scan *scan, enum mgc_type type, struct mgc_value *value)
{
	char *start = scan->at, *to = start;

	for (; *scan->at != '"'; scan->at += 2) {
		int high = hex_digit(scan->at[0]), low = high == -1 ? -1 : hex_digit(scan->at[1]);

		if (low == -1 || !scan_may_go_on(scan))
			return false;
		*to++ = (char)(high << 4 | low);
	}
	scan->at++;
	*to = '\0';
	*value = (struct mgc_value){ type, (uint32_t)(to - start), .bytes = start };
	return to - start <= UINT32_MAX;
}

/* The one member of {"int": "..."} and its like. */
static bool
take_tagged(struct scan *scan, struct mgc_value *value)
{
	struct number n;
	const char *tag;

	if (!scan_key(scan, &tag) || !scan_take(scan, '"'))
		return false;
	if (strcmp(tag, "blob") == 0 || strcmp(tag, "text") == 0)
		return take_hex(scan, *tag == 'b' ? MGC_BLOB : MGC_TEXT, value);
	if (strcmp(tag, "int") == 0)
		return take_number(scan, &n) && take_word(scan, "\"") &&
		    to_integer(&n, (uint64_t)INT64_MAX + n.negative, value);
	if (strcmp(tag, "real") != 0)
		return false;
	*value = (struct mgc_value){ MGC_REAL, .real = *scan->at == '-' ? -INFINITY : INFINITY };
	return take_word(scan, "Infinity\"") || take_word(scan, "-Infinity\"") ||
	    (take_number(scan, &n) && take_word(scan, "\"") && to_real(&n, value));
}

bool
scan_value(struct scan *scan, struct mgc_value *value)
{
	struct number n;

	switch (scan_peek(scan)) {
	case '"':
		return take_string(scan, value);
	case 'n':
		*value = (struct mgc_value){ .type = MGC_NULL };
		return take_word(scan, "null");
	case '{':
		scan->at++;
		return take_tagged(scan, value) && scan_take(scan, '}');
	default:
		return take_number(scan, &n) &&
		    (is_integer(&n) ? to_integer(&n, MG_JSON_MAX_SAFE, value) : to_real(&n, value));
	}
}

bool
scan_key(struct scan *scan, const char **key)
{
	struct mgc_value name;

	if (!take_string(scan, &name) || strlen(name.bytes) != name.length)
		return false;
	*key = name.bytes;
	return scan_take(scan, ':');
}

static bool
skip(struct scan *scan, int depth, size_t *count)
{
	char first = scan_peek(scan), last = first == '[' ? ']' : '}';
	struct number n;
	size_t inner;

	*count = 0;
	if (first == '"')
		return take_string(scan, NULL);
	if (first == '-' || is_digit(first))
		return take_number(scan, &n);
	if (first != '[' && first != '{')
		return take_word(scan, "null") || take_word(scan, "true") ||
		    take_word(scan, "false");
	scan->at++;
	if (scan_take(scan, last))
		return true;
	do {
		if (first == '{' && !(take_string(scan, NULL) && scan_take(scan, ':')))
			return false;
		if (depth == MAX_DEPTH || !skip(scan, depth + 1, &inner) || !scan_may_go_on(scan))
			return false;
		++*count;
	} while (scan_take(scan, ','));
	return scan_take(scan, last);
}

bool
scan_skip(struct scan *scan, size_t *count)
{
	return skip(scan, 0, count);
}
