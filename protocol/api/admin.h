/* protocol/api/admin.h: what mgd and mgctl agree on about the administrative routes. */
#pragma once

/* How the text of the one failure begins after which the change has been made. */
#define MG_DONE_UNSTORED "it is done on this node, but would not yet survive the node's loss"
