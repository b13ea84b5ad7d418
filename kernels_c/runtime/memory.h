/* The one allocator. Every block of an interpreter counts against its budget. */
#pragma once

#include "runtime/status.h"

enum { EC_ALIGNMENT = 64 };

typedef struct {
  size_t budget, used;
} ec_memory;

/* Zeroed and aligned. The block joins *list, which starts as NULL. NULL sets the error. */
void *ec_alloc(ec_memory *memory, void **list, size_t count, size_t size);
void ec_free_list(ec_memory *memory, void **list);
/* A hint that all of a new block is about to be written. */
void ec_will_write(void *data, size_t bytes);
