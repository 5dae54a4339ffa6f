/* supervisor/store/remote/pack.h: cutting a tenant's local files into pieces. It blocks. */
#pragma once
#include "supervisor/store/remote/private.h"

/* No piece but a whole base crosses a multiple of this in its file, so a later piece that starts
 * with an earlier one also covers it. */
#define PIECE_BYTES (UINT64_C(8) << 20)

struct cutter {
	struct remote *remote;
	bool in_entries; /* the pieces' bytes go into their entries, and not into packs */
	struct mg_buffer pack;
	struct place place;
};

/* The place of a new pack. */
struct place pack_new(struct remote *);
/* Adds entries for the file from that offset on. They hold once cutter_finish() has succeeded. */
bool cutter_add(struct cutter *, const struct mg_id *tenant, const struct archive_file *, int fd,
    uint64_t from, struct mg_buffer *entries, struct mg_error *);
bool cutter_finish(struct cutter *, struct mg_error *);
void cutter_free(struct cutter *);
#define AUTO_CUTTER __attribute__((cleanup(cutter_free))) struct cutter

/* Whether the file has the piece's bytes. A power cut can make a segment end otherwise. */
bool piece_matches(const struct piece *, int fd);
