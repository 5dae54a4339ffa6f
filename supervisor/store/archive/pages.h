/* supervisor/store/archive/pages.h: what the archive knows of pages: how one changed, its part in
 * the database's checksum, and the epoch in it. It trusts no byte of a page or of a payload.
 *
 * The checksum is a sum over all 8-byte words, each mixed with its place, and a zero word adds
 * nothing. So a commit updates it from the words that it changed alone. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct db_page {
	uint32_t number, size;
	const uint8_t *bytes;
};

uint64_t page_sum(struct db_page);

/* All zero for any page but the first of sqlite_mg_state. */
struct page_dates {
	bool found;
	uint64_t epoch; /* of the last commit */
	uint64_t restored; /* the time of the last restore, or 0 */
};
struct page_dates page_dates(struct db_page);
uint64_t page_epoch(struct db_page);

/* These add an entry to a segment's payload, and return the new end. The first needs room for the
 * page and 16 bytes more, and updates the checksum. */
uint8_t *entry_put_change(uint8_t *out, struct db_page, const uint8_t *old, uint64_t *sum);
uint8_t *entry_put_commit(uint8_t *out, uint32_t pages, uint64_t epoch);

struct entries {
	const uint8_t *next, *end;
	uint32_t page_size;
};

struct entry {
	uint32_t page; /* that it changes; 0 for a commit */
	uint32_t pages; /* after a commit */
	uint64_t epoch;
};

/* These return false if the bytes are not an entry. A change has a second part, which the second
 * call takes. That applies it to the page's bytes and the checksum, or with NULL passes over it. */
bool entry_take(struct entries *, struct entry *out);
bool entry_apply(struct entries *, uint32_t page, uint8_t *bytes, uint64_t *sum);
