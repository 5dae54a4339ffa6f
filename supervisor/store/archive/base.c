#include "supervisor/store/archive/base.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "protocol/system/fault.h"
#include "protocol/system/file.h"
#include "supervisor/store/archive/pages.h"

struct base *
base_new(const struct record *state, struct mg_error *error)
{
	struct base *base = calloc(1, sizeof *base + state->pages / 8 + 1);

	if (base == NULL) {
		mg_fail_errno(error, "could not begin a base");
		return NULL;
	}
	base->state = *state;
	base->next = 1;
	return base;
}

void
base_abandon(struct base *base)
{
	if (base != NULL)
		unlink(archive_path(&base->state.tenant, BASE_DRAFT).text);
	free(base);
}

bool
base_lacks(const struct base *base, uint32_t page)
{
	return page <= base->state.pages && !(base->has[page / 8] & 1 << page % 8);
}

uint32_t
base_next(struct base *base)
{
	while (base->next <= base->state.pages && !base_lacks(base, base->next))
		base->next++;
	return base->next <= base->state.pages ? base->next : 0;
}

/* The disk gets each record at once, so that the last sync holds up nobody else's. */
static bool
write_block(struct base *base, struct base_block *block, struct packer *packer, bool last,
    struct mg_error *error)
{
	struct archive_path path = archive_path(&base->state.tenant, BASE_DRAFT);
	MG_AUTO_FD fd =
	    open(path.text, O_WRONLY | O_CLOEXEC | (base->size == 0 ? O_CREAT | O_TRUNC : 0), 0600);
	struct record record = base->state;
	size_t length;

	record.flags = RECORD_OF_BASE | (last ? RECORD_SUMMED : RECORD_OPEN);
	record.sum = last ? base->sum : 0;
	length = record_pack(packer->zstd, record, block->bytes, block->length, packer->bytes);
	block->length = 0;
	if (fd == -1 || length == 0 ||
	    !mg_file_write(fd, packer->bytes, length, (uint64_t)base->size) ||
	    (last && fdatasync(fd) == -1))
		return mg_fail_errno(error, "could not write %s", path.text);
	if (!last && base->size >= LARGEST_PAGE)
		sync_file_range(
		    fd, 0, base->size - base->size % LARGEST_PAGE, SYNC_FILE_RANGE_WRITE);
	base->size += (int64_t)length;
	return true;
}

bool
base_flush(
    struct base *base, struct base_block *block, struct packer *packer, struct mg_error *error)
{
	return block->length == 0 || write_block(base, block, packer, false, error);
}

bool
base_add(struct base *base, struct base_block *block, struct packer *packer, uint32_t number,
    const uint8_t *bytes, struct mg_error *error)
{
	struct db_page page = { number, base->state.page_size, bytes };
	struct base_entry entry = { number, 0 };
	struct page_dates dates = page_dates(page);
	uint64_t epoch = MAX(dates.epoch, dates.restored);

	base->has[number / 8] |= 1 << number % 8;
	base->copied++;
	base->sum += page_sum(page);
	if (epoch > base->epoch)
		base->epoch = epoch;
	memcpy(mempcpy(block->bytes + block->length, &entry, sizeof entry), bytes, page.size);
	block->length += sizeof entry + page.size;
	return block->length < RECORD_FULL || base_flush(base, block, packer, error);
}

/* A tenant's first state has stood since its last commit or restore, however long ago. */
bool
base_finish(
    struct base *base, struct base_block *block, struct packer *packer, struct mg_error *error)
{
	const struct record *state = &base->state;
	bool older = state->cause == CAUSE_FIRST && base->epoch != 0 && base->epoch < state->epoch;
	struct archive_path path;

	if (!write_block(base, block, packer, true, error))
		return false;
	path = archive_path(&state->tenant,
	    archive_file_at(state->position, older ? base->epoch : state->epoch, true).name);
	mg_fault("archive-before-base");
	return rename(archive_path(&state->tenant, BASE_DRAFT).text, path.text) == 0 ||
	    mg_fail_errno(error, "could not make %s", path.text);
}
