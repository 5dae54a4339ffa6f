/* tests/clients/check.h: the assertion of the C tests. */
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The further arguments, a format and its values, say what was found. */
#define CHECK_THAT(condition, ...) \
	do { \
		if (!(condition)) { \
			fprintf(stderr, "%s:%d: not so: %s: ", __FILE__, __LINE__, #condition); \
			fprintf(stderr, __VA_ARGS__); \
			fputc('\n', stderr); \
			_exit(1); \
		} \
	} while (0)
#define CHECK(condition) CHECK_THAT(condition, "in %s", __func__)
#define CHECK_TEXT(got, expected) CHECK_THAT(strcmp(got, expected) == 0, "%s", got)
