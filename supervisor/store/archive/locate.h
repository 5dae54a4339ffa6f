/* supervisor/store/archive/locate.h: which state of a history an epoch stands for. It blocks. */
#pragma once
#include "supervisor/store/archive/record.h"

struct location {
	uint64_t position, epoch;
	size_t base; /* the index of the file to start from */
	int64_t size; /* of the database, about */
};

/* Fails as archive_rebuild() does. In a gap, it still gives the epoch at which that begins. */
bool archive_locate(const struct archive_source *, const struct archive_files *, uint64_t epoch,
    struct location *, struct mg_error *);
/* Reads the first header of a file. */
bool archive_first_record(
    const struct archive_source *, const struct archive_file *, struct record *, struct mg_error *);
/* Checks that this segment comes next after a state, or begins the line that does. */
bool archive_check_next(const struct archive_source *, const struct record *state,
    const struct record *first_of_next, struct mg_error *);
