/* supervisor/store/archive/image.h: a database's file while commits are applied to it. The pages
 * that were used last are kept in a fixed amount of memory. Failures set errno. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Set the first five members. */
struct image {
	int fd;
	uint32_t page_size;
	uint32_t pages; /* the highest that was used */
	int64_t likely_bytes; /* its size in the end */
	uint64_t sum; /* see pages.h */

	/* image.c's own. */
	uint8_t *bytes;
	uint32_t *numbers;
};

/* A page to change, along with the sum. It lasts until the next call; NULL if it fails. */
uint8_t *image_page(struct image *, uint32_t number);
/* Sets the number of pages. */
bool image_resize(struct image *, uint32_t pages);
/* Writes out what it has kept. */
bool image_flush(struct image *);
void image_free(struct image *);
