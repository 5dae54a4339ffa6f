#include "supervisor/store/archive/pages.h"

#include <string.h>
#include <sys/param.h>

#define WORD 8
#define BLOCK_WORDS 8
#define PLACE_FACTOR UINT64_C(0x9e3779b97f4a7c15)
#define MIX_FACTOR UINT64_C(0xd6e8feb86659fd93)

/* https://sqlite.org/fileformat2.html */
#define TABLE_LEAF 13
#define CELL_COUNT_OFFSET 3
#define FIRST_CELL_OFFSET 8
#define ROW_HEAD_SIZE 4

/* Bounds on the first row of sqlite_mg_state, in any format. */
#define LEAST_STATE_SIZE 2944
#define STATE_HEAD_SIZE 16 /* up to the epoch; the rest may be on another page */
#define LAST_VERSION 15
#define LEAST_MARKERS 16
#define LAST_EPOCH (UINT64_C(1) << 52) /* in the year 2112 */

/* Changed words in a row. One of no words ends a change. */
struct run {
	uint16_t first, words;
};

struct commit {
	uint32_t zero, pages;
	uint64_t epoch;
};

static inline uint64_t
word_at(const uint8_t *bytes, size_t index)
{
	uint64_t word;

	memcpy(&word, bytes + index * WORD, WORD);
	return word;
}

static inline uint64_t
mix(uint64_t place, uint64_t word)
{
	word *= (2 * place + 1) * PLACE_FACTOR;
	word = (word ^ (word >> 32)) * MIX_FACTOR;
	return word ^ (word >> 32);
}

static uint64_t
first_place(uint32_t number, uint32_t size)
{
	return (uint64_t)(number - 1) * (size / WORD);
}

uint64_t
page_sum(struct db_page page)
{
	uint64_t place = first_place(page.number, page.size), sum = 0;

	for (size_t i = 0; i < page.size / WORD; i++)
		sum += mix(place + i, word_at(page.bytes, i));
	return sum;
}

static unsigned
big_endian(const uint8_t *bytes)
{
	return (unsigned)bytes[0] << 8 | bytes[1];
}

/* 0 unless it has two bytes. */
static unsigned
short_varint(const uint8_t *bytes)
{
	return bytes[0] >= 0x80 && bytes[1] < 0x80 ? (bytes[0] & 0x7fU) << 7 | bytes[1] : 0;
}

/* The table is told by its shape: a row with the id 1, and a large blob that starts with a version,
 * a count and a time. A tenant that copies the shape on purpose only misdates its own history. */
struct page_dates
page_dates(struct db_page page)
{
	struct {
		uint32_t version, markers;
		uint64_t epoch, others[5], restored;
	} state = { 0 };
	const size_t before_state = 3 + ROW_HEAD_SIZE;
	unsigned offset = big_endian(page.bytes + FIRST_CELL_OFFSET), row_size;
	const uint8_t *cell;

	if (page.bytes[0] != TABLE_LEAF || big_endian(page.bytes + CELL_COUNT_OFFSET) == 0 ||
	    offset + before_state + STATE_HEAD_SIZE > page.size)
		return (struct page_dates){ 0 };
	cell = page.bytes + offset;
	row_size = short_varint(cell);
	if (row_size < ROW_HEAD_SIZE + LEAST_STATE_SIZE || cell[2] != 1 ||
	    cell[3] != ROW_HEAD_SIZE || cell[4] != 0 ||
	    short_varint(cell + 5) != 12 + 2 * (row_size - ROW_HEAD_SIZE))
		return (struct page_dates){ 0 };
	memcpy(&state, cell + before_state, MIN(sizeof state, page.size - offset - before_state));
	if (state.version < 1 || state.version > LAST_VERSION || state.markers < LEAST_MARKERS ||
	    state.markers > UINT8_MAX)
		return (struct page_dates){ 0 };
	return (
	    struct page_dates){ true, state.epoch < LAST_EPOCH ? state.epoch : 0, state.restored };
}

uint64_t
page_epoch(struct db_page page)
{
	return page_dates(page).epoch;
}

static uint8_t *
put(uint8_t *out, const void *bytes, size_t length)
{
	return mempcpy(out, bytes, length);
}

/* The first word from this one on that differs, or the count. Most of a page does not. */
static size_t
next_change(const uint8_t *a, const uint8_t *b, size_t index, size_t count)
{
	for (; index + BLOCK_WORDS <= count; index += BLOCK_WORDS) {
		uint64_t difference = 0;

		for (size_t i = 0; i < BLOCK_WORDS; i++)
			difference |= word_at(a, index + i) ^ word_at(b, index + i);
		if (difference != 0)
			break;
	}
	while (index < count && word_at(a, index) == word_at(b, index))
		index++;
	return index;
}

uint8_t *
entry_put_change(uint8_t *out, struct db_page page, const uint8_t *old, uint64_t *sum)
{
	uint64_t place = first_place(page.number, page.size), change = 0;
	size_t count = page.size / WORD, first, i = 0;

	out = put(out, &page.number, sizeof page.number);
	while ((first = i = next_change(page.bytes, old, i, count)) < count) {
		for (; i < count && word_at(page.bytes, i) != word_at(old, i); i++)
			change += mix(place + i, word_at(page.bytes, i)) -
			    mix(place + i, word_at(old, i));
		out = put(out, &(struct run){ (uint16_t)first, (uint16_t)(i - first) },
		    sizeof(struct run));
		out = put(out, page.bytes + first * WORD, (i - first) * WORD);
	}
	*sum += change;
	return put(out, &(struct run){ 0 }, sizeof(struct run));
}

uint8_t *
entry_put_commit(uint8_t *out, uint32_t pages, uint64_t epoch)
{
	return put(out, &(struct commit){ 0, pages, epoch }, sizeof(struct commit));
}

static bool
take(struct entries *entries, void *out, size_t length)
{
	if ((size_t)(entries->end - entries->next) < length)
		return false;
	memcpy(out, entries->next, length);
	entries->next += length;
	return true;
}

bool
entry_take(struct entries *entries, struct entry *out)
{
	return take(entries, &out->page, sizeof out->page) &&
	    (out->page != 0 ||
		(take(entries, &out->pages, sizeof out->pages) &&
		    take(entries, &out->epoch, sizeof out->epoch)));
}

bool
entry_apply(struct entries *entries, uint32_t page, uint8_t *bytes, uint64_t *sum)
{
	uint64_t place = first_place(page, entries->page_size);
	struct run run;

	while (take(entries, &run, sizeof run)) {
		size_t length = (size_t)run.words * WORD;

		if (length == 0)
			return true;
		if ((size_t)run.first * WORD + length > entries->page_size ||
		    (size_t)(entries->end - entries->next) < length)
			break;
		if (bytes != NULL) {
			for (size_t i = 0, at = run.first; i < run.words; i++, at++)
				*sum += mix(place + at, word_at(entries->next, i)) -
				    mix(place + at, word_at(bytes, at));
			memcpy(bytes + (size_t)run.first * WORD, entries->next, length);
		}
		entries->next += length;
	}
	return false;
}
