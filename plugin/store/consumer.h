/* The store, as the writer thread sees it: events in, committed rows out. */
#ifndef VT_STORE_CONSUMER_H
#define VT_STORE_CONSUMER_H

#include "plugin/core/writer.h"

extern const struct vt_consumer vt_store_consumer;

#endif
