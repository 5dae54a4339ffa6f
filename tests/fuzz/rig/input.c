#include <ctype.h>
#include <fcntl.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

void
fuzz_fail(const char *file, int line, const char *property)
{
	fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, property);
	abort();
}

char *
fuzz_text(const void *data, size_t size)
{
	char *text = malloc(size + 1);

	REQUIRE(text != NULL);
	memcpy(text, data, size);
	text[size] = '\0';
	return text;
}

void
fuzz_enter_scratch(void)
{
	static char name[] = "fuzz-XXXXXX";
	static bool entered;
	const char *parent = getenv("TMPDIR");

	if (entered)
		return;
	REQUIRE(chdir(parent != NULL ? parent : "/tmp") == 0);
	REQUIRE(mkdtemp(name) != NULL && chdir(name) == 0);
	entered = true;
}

void
fuzz_write_file(const char *path, const void *data, size_t size)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	REQUIRE(fd != -1 && write(fd, data, size) == (ssize_t)size);
	close(fd);
}

static void
read_text(const char *at, const char *end, struct step *step)
{
	for (; at < end && step->length < STEP_TEXT; at++) {
		char byte = *at;

		if (byte == '%' && end - at > 2) {
			byte = (char)strtoul((char[]){ at[1], at[2], '\0' }, NULL, 16);
			at += 2;
		}
		step->text[step->length++] = byte;
	}
}

bool
step_next(const char **rest, struct step *step)
{
	const char *at = *rest, *end = strchrnul(at, '\n');

	if (*at == '\0')
		return false;
	*rest = end + (*end == '\n');
	*step = (struct step){ .verb = *at };
	while (at < end && *at != '|') {
		char *after;

		if (isdigit((unsigned char)*at) && step->count < STEP_NUMBERS) {
			step->numbers[step->count++] = strtoull(at, &after, 0);
			at = after;
		} else {
			at++;
		}
	}
	if (at < end)
		read_text(at + 1, end, step);
	return true;
}

void
step_poke(const struct step *step, size_t first, void *bytes, size_t size)
{
	for (size_t i = first; i + 1 < step->count; i += 2) {
		uint64_t at = step->numbers[i] % size, value = step->numbers[i + 1];

		do
			((uint8_t *)bytes)[at++] = (uint8_t)value;
		while ((value >>= 8) != 0 && at < size);
	}
}
