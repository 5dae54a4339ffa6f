#include "supervisor/store/archive/image.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "protocol/system/file.h"
#include "supervisor/store/archive/pages.h"

#define LEAST_KEPT_BYTES (1 << 20)
#define MOST_KEPT_BYTES (32 << 20)

static uint32_t
slots(const struct image *image)
{
	return (uint32_t)(MIN(MAX(image->likely_bytes, LEAST_KEPT_BYTES), MOST_KEPT_BYTES) /
	    image->page_size);
}

static off_t
size_of(const struct image *image, uint32_t pages)
{
	return (off_t)pages * image->page_size;
}

static bool
write_slot(const struct image *image, uint32_t slot)
{
	uint32_t number = image->numbers[slot];

	return number == 0 ||
	    mg_file_write(image->fd, image->bytes + size_of(image, slot), image->page_size,
		(uint64_t)size_of(image, number - 1));
}

uint8_t *
image_page(struct image *image, uint32_t number)
{
	uint32_t slot = number % slots(image);
	ssize_t length = 0;
	uint8_t *bytes;

	if (image->bytes == NULL &&
	    ((image->numbers = calloc(slots(image), sizeof *image->numbers)) == NULL ||
		(image->bytes = malloc((size_t)size_of(image, slots(image)))) == NULL))
		return NULL;
	bytes = image->bytes + size_of(image, slot);
	if (image->numbers[slot] == number)
		return bytes;
	if (!write_slot(image, slot) ||
	    (number <= image->pages &&
		(length = pread(image->fd, bytes, image->page_size, size_of(image, number - 1))) ==
		    -1))
		return NULL;
	memset(bytes + length, 0, image->page_size - (size_t)length);
	image->numbers[slot] = number;
	if (number > image->pages)
		image->pages = number;
	return bytes;
}

bool
image_resize(struct image *image, uint32_t pages)
{
	bool shorter = pages < image->pages;

	for (; image->pages > pages; image->pages--) {
		struct db_page page = { image->pages, image->page_size,
			image_page(image, image->pages) };

		if (page.bytes == NULL)
			return false;
		image->sum -= page_sum(page);
		image->numbers[page.number % slots(image)] = 0;
	}
	image->pages = pages;
	return !shorter || ftruncate(image->fd, size_of(image, pages)) == 0;
}

bool
image_flush(struct image *image)
{
	for (uint32_t slot = 0; image->bytes != NULL && slot < slots(image); slot++)
		if (!write_slot(image, slot))
			return false;
	return ftruncate(image->fd, size_of(image, image->pages)) == 0;
}

void
image_free(struct image *image)
{
	free(image->bytes);
	free(image->numbers);
}
