#include "supervisor/store/remote/index.h"

#include <bsd/sys/tree.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

_Static_assert(sizeof(struct piece) == 112 && sizeof(struct batch) == 40, "stored as they lie");

struct node {
	struct stock stock;
	RB_ENTRY(node) link;
};

struct remote_index {
	pthread_mutex_t lock;
	RB_HEAD(node_tree, node) nodes;
	atomic_int marks;
};

static int
compare(const struct node *a, const struct node *b)
{
	return mg_id_compare(&a->stock.tenant, &b->stock.tenant);
}

RB_GENERATE_INTERNAL(node_tree, node, link, compare, __attribute__((unused)) static)

void
stock_free(struct stock *stock)
{
	mg_buffer_free(&stock->pieces);
}

struct pieces
stock_pieces(const struct stock *stock)
{
	return (struct pieces){ (const struct piece *)stock->pieces.data,
		stock->pieces.length / sizeof(struct piece) };
}

/* The position of the first piece whose file sorts after the name or, with "or_same", has it. */
static size_t
search(struct pieces pieces, const char *name, bool or_same)
{
	size_t low = 0, high = pieces.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		int order = strcmp(pieces.all[middle].file, name);

		if (order > 0 || (order == 0 && or_same))
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

struct pieces
stock_file(const struct stock *stock, const char *name)
{
	struct pieces pieces = stock_pieces(stock);
	size_t first = search(pieces, name, true), end = search(pieces, name, false);

	return first < end ? (struct pieces){ pieces.all + first, end - first }
			   : (struct pieces){ 0 };
}

static uint64_t
end_of(const struct piece *piece)
{
	return piece->offset + piece->length;
}

uint64_t
pieces_end(struct pieces pieces)
{
	return pieces.count > 0 ? end_of(&pieces.all[pieces.count - 1]) : 0;
}

bool
files_have(const struct archive_files *files, const char *name)
{
	for (size_t i = files->count; i-- > 0;)
		if (strcmp(files->all[i].name, name) == 0)
			return true;
	return false;
}

void
stock_remove_absent(const struct stock *stock, const struct archive_files *files, const char *after,
    struct mg_buffer *entries)
{
	struct pieces pieces = stock_pieces(stock);

	for (size_t i = search(pieces, after, false); i < pieces.count; i++)
		if (pieces.all[i].offset == 0 && !files_have(files, pieces.all[i].file))
			entry_add(entries, ENTRY_REMOVAL, &pieces.all[i], REMOVAL_SIZE);
}

/* Puts the piece, or with NULL nothing, in place of those from "first" up to "end". */
static bool
splice(struct mg_buffer *array, size_t first, size_t end, const struct piece *piece)
{
	size_t size = sizeof *piece, added = piece != NULL ? size : 0;

	if (mg_buffer_reserve(array, added) == NULL)
		return false;
	memmove(array->data + first * size + added, array->data + end * size,
	    array->length - end * size);
	if (piece != NULL)
		memcpy(array->data + first * size, piece, size);
	array->length = array->length + added - (end - first) * size;
	return true;
}

/* A file's pieces leave no hole, and may overlap, but none lies within another. */
static bool
add_piece(struct stock *stock, const struct piece *piece)
{
	struct pieces pieces = stock_pieces(stock);
	size_t first = search(pieces, piece->file, true), last = search(pieces, piece->file, false);
	size_t at = last, end;

	if (piece->offset > (last > first ? end_of(&pieces.all[last - 1]) : 0))
		return true;
	while (at > first && pieces.all[at - 1].offset >= piece->offset)
		at--;
	if ((at > first && end_of(&pieces.all[at - 1]) >= end_of(piece)) ||
	    (at < last && pieces.all[at].offset == piece->offset &&
		pieces.all[at].length > piece->length))
		return true;
	for (end = at; end < last && end_of(&pieces.all[end]) <= end_of(piece); end++)
		continue;
	return splice(&stock->pieces, at, end, piece);
}

static bool
remove_file(struct stock *stock, const char *name)
{
	struct pieces pieces = stock_pieces(stock);

	stock->removals++;
	return splice(
	    &stock->pieces, search(pieces, name, true), search(pieces, name, false), NULL);
}

static struct stock *
find(struct remote_index *index, const struct mg_id *tenant)
{
	struct node *node =
	    RB_FIND(node_tree, &index->nodes, &(struct node){ .stock.tenant = *tenant });

	return node != NULL ? &node->stock : NULL;
}

static struct stock *
find_or_add(struct remote_index *index, const struct mg_id *tenant)
{
	struct stock *stock = find(index, tenant);
	struct node *node;

	if (stock != NULL || (node = calloc(1, sizeof *node)) == NULL)
		return stock;
	node->stock.tenant = *tenant;
	if (RB_INSERT(node_tree, &index->nodes, node) == NULL)
		return &node->stock;
	free(node);
	return NULL;
}

static void
drop_if_empty(struct remote_index *index, const struct mg_id *tenant)
{
	struct node *node = (struct node *)find(index, tenant);

	if (node == NULL || node->stock.pieces.length > 0 || node->stock.mark != 0)
		return;
	RB_REMOVE(node_tree, &index->nodes, node);
	stock_free(&node->stock);
	free(node);
}

static void
set_mark(struct remote_index *index, struct stock *stock, enum entry_kind kind)
{
	index->marks -= stock->mark != 0;
	stock->mark = stock->pieces.length == 0 ? kind : 0;
	index->marks += stock->mark != 0;
}

static bool
no_memory(struct mg_error *error)
{
	return mg_fail(error, MG_OUT_OF_MEMORY, "no memory for the archive's index");
}

static bool
read_piece(const struct log_entry *entry, struct piece *piece, struct mg_error *error)
{
	struct archive_file file;

	if (!entry_read(
		entry, piece, entry->kind == ENTRY_PIECE ? sizeof *piece : REMOVAL_SIZE, error))
		return false;
	piece->file[sizeof piece->file - 1] = '\0';
	return archive_file_parse(piece->file, &file) ||
	    mg_fail(error, MG_INVALID, "an entry names the file \"%s\"", piece->file);
}

/* The place is that of the entry's bytes. */
static bool
apply(struct remote_index *index, const struct log_entry *entry, struct place place,
    struct mg_error *error)
{
	bool is_mark = entry->kind == ENTRY_UNSTORED || entry->kind == ENTRY_ARRIVING;
	struct piece piece = { .length = 0 };
	struct stock *stock;

	if (!is_mark && entry->kind != ENTRY_PIECE && entry->kind != ENTRY_REMOVAL)
		return true;
	if (is_mark ? !entry_read(entry, &piece.tenant, sizeof piece.tenant, error)
		    : !read_piece(entry, &piece, error))
		return false;
	if (piece.place.number == 0)
		piece.place =
		    (struct place){ place.number, place.part, place.offset + sizeof piece };
	if ((stock = find_or_add(index, &piece.tenant)) == NULL ||
	    (entry->kind == ENTRY_PIECE && !add_piece(stock, &piece)) ||
	    (entry->kind == ENTRY_REMOVAL && !remove_file(stock, piece.file)))
		return no_memory(error);
	set_mark(index, stock, is_mark ? entry->kind : stock->mark);
	return true;
}

static bool
apply_all(struct remote_index *index, const struct mg_buffer *entries, size_t from,
    struct place place, struct mg_error *error)
{
	struct log_entry entry;
	bool ok = !entries->failed || no_memory(error);

	while (ok && entry_next(entries, &from, &entry))
		ok = apply(index, &entry,
		    (struct place){ place.number, place.part, place.offset + from - entry.length },
		    error);
	return ok;
}

bool
index_apply(struct remote_index *index, const struct mg_buffer *entries, size_t from,
    struct place place, struct mg_error *error)
{
	bool ok;

	pthread_mutex_lock(&index->lock);
	ok = apply_all(index, entries, from, place, error);
	pthread_mutex_unlock(&index->lock);
	return ok;
}

bool
index_update(struct remote_index *index, const struct stock *seen, const struct mg_buffer *entries,
    struct mg_error *error)
{
	const struct stock *stock;
	bool ok;

	pthread_mutex_lock(&index->lock);
	stock = find(index, &seen->tenant);
	ok = stock == NULL || stock->removals != seen->removals ||
	    apply_all(index, entries, 0, (struct place){ 0 }, error);
	drop_if_empty(index, &seen->tenant);
	pthread_mutex_unlock(&index->lock);
	return ok;
}

void
index_save(struct remote_index *index, struct mg_buffer *entries)
{
	struct mg_id tenant = { { 0 } };
	AUTO_STOCK stock = { .removals = 0 };
	struct mg_error error;

	/* A tenant at a time, since the loop needs the lock too. */
	while (index_next(index, &tenant)) {
		struct pieces pieces;

		entries->failed |= !index_find(index, &tenant, &stock, &error);
		if (stock.mark != 0)
			entry_add(entries, stock.mark, &tenant, sizeof tenant);
		pieces = stock_pieces(&stock);
		for (size_t i = 0; i < pieces.count; i++)
			entry_add(entries, ENTRY_PIECE, &pieces.all[i], sizeof *pieces.all);
	}
}

bool
index_find(struct remote_index *index, const struct mg_id *tenant, struct stock *out,
    struct mg_error *error)
{
	const struct stock *stock;

	stock_free(out);
	*out = (struct stock){ .tenant = *tenant };
	pthread_mutex_lock(&index->lock);
	if ((stock = find(index, tenant)) != NULL) {
		out->mark = stock->mark;
		out->removals = stock->removals;
		if (stock->pieces.length > 0)
			mg_buffer_add(&out->pieces, stock->pieces.data, stock->pieces.length);
	}
	pthread_mutex_unlock(&index->lock);
	return !out->pieces.failed || no_memory(error);
}

bool
index_next(struct remote_index *index, struct mg_id *tenant)
{
	struct node *node;

	pthread_mutex_lock(&index->lock);
	node = RB_NFIND(node_tree, &index->nodes, &(struct node){ .stock.tenant = *tenant });
	if (node != NULL && mg_id_equal(&node->stock.tenant, tenant))
		node = RB_NEXT(node_tree, &index->nodes, node);
	if (node != NULL)
		*tenant = node->stock.tenant;
	pthread_mutex_unlock(&index->lock);
	return node != NULL;
}

bool
index_has_files(struct remote_index *index, const struct mg_id *tenant)
{
	const struct stock *stock;
	bool has;

	pthread_mutex_lock(&index->lock);
	has = (stock = find(index, tenant)) != NULL && stock->pieces.length > 0;
	pthread_mutex_unlock(&index->lock);
	return has;
}

enum entry_kind
index_mark(struct remote_index *index, const struct mg_id *tenant)
{
	const struct stock *stock;
	enum entry_kind kind;

	pthread_mutex_lock(&index->lock);
	kind = (stock = find(index, tenant)) != NULL ? stock->mark : 0;
	pthread_mutex_unlock(&index->lock);
	return kind;
}

int
index_count_marks(struct remote_index *index)
{
	return index->marks;
}

void
index_unmark(struct remote_index *index, const struct mg_id *tenant)
{
	struct stock *stock;

	pthread_mutex_lock(&index->lock);
	if ((stock = find(index, tenant)) != NULL)
		set_mark(index, stock, 0);
	drop_if_empty(index, tenant);
	pthread_mutex_unlock(&index->lock);
}

struct remote_index *
index_new(void)
{
	struct remote_index *index = malloc(sizeof *index);

	if (index != NULL)
		*index = (struct remote_index){ .lock = PTHREAD_MUTEX_INITIALIZER };
	return index;
}

void
index_free(struct remote_index *index)
{
	struct node *node, *next;

	if (index == NULL)
		return;
	RB_FOREACH_SAFE(node, node_tree, &index->nodes, next) {
		RB_REMOVE(node_tree, &index->nodes, node);
		stock_free(&node->stock);
		free(node);
	}
	free(index);
}
