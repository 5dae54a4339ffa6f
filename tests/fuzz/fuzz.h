/* tests/fuzz/fuzz.h: what every target uses. A target is one file under targets/, with its seeds
 * and past findings under inputs/NAME/. It aborts when a property does not hold. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/text/buffer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(property) ((property) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #property))
_Noreturn void fuzz_fail(const char *file, int line, const char *property);

/* The bytes and a NUL, with no room to spare, so that ASan sees a read past them. Free it. */
char *fuzz_text(const void *data, size_t size);
/* Makes a new folder under $TMPDIR the working directory, once. Whoever set $TMPDIR removes it. */
void fuzz_enter_scratch(void);
void fuzz_write_file(const char *path, const void *data, size_t size);

/* Targets whose real input is binary read lines of "VERB NUMBER... |TEXT", so that seeds can be
 * read and written by hand. In the text, %XX is a byte. */
#define STEP_NUMBERS 32
#define STEP_TEXT 1024

struct step {
	char verb;
	uint64_t numbers[STEP_NUMBERS];
	size_t count;
	char text[STEP_TEXT];
	size_t length;
};

/* Takes the next line, up to the first NUL. */
bool step_next(const char **rest, struct step *);
/* Reads the numbers from this one on as pairs of an offset and a value, and writes each value
 * there, little-endian, in as many bytes as it needs. */
void step_poke(const struct step *, size_t first, void *bytes, size_t size);
