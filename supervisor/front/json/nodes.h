/* supervisor/front/json/nodes.h: memory for jansson. The millions of nodes of a large tree are cut
 * from slabs of their own, each of which goes back to the system when its last node is freed. In
 * the C library's heap they would stay, and tidying them up there takes locks that the loop needs.
 * Small trees share one slab that is used again and again, which is much faster than the heap.
 * A node that is kept keeps its slab, so keep a copy. */
#pragma once
#include <stddef.h>

void *node_allocate(size_t);
/* On any thread. */
void node_free(void *);
/* Between these, the calling thread's nodes come from slabs. */
void nodes_begin_slabs(void);
/* The same, from the shared slab while it has room. Only for the loop's thread. */
void nodes_begin_small(void);
void nodes_end_slabs(void);
