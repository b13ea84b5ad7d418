/* Largest first, each buffer takes the lowest gap among those that live at the same time. */
#include "runtime/planner.h"

#include <stdlib.h>

/* Placed buffers are listed by spans of this many steps, so that long graphs plan in linear time.
 */
enum { SPAN = 32 };
/* Searching a span for gaps takes quadratic time. Once it has this many buffers, others go on top.
 */
enum { CROWD = EC_TUNED(1024, 16) };

typedef struct entry {
  ec_buffer *buffer;
  struct entry *next;
} entry;

typedef struct {
  entry *entries;
  size_t count, top;
} span_list;

typedef struct {
  span_list *spans;
  entry *free_entries;
  ec_buffer **neighbours;
} planner;

static int by_size(const void *left, const void *right) {
  const ec_buffer *a = *(ec_buffer *const *)left, *b = *(ec_buffer *const *)right;
  return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1) : (a > b) - (a < b);
}

static int by_offset(const void *left, const void *right) {
  const ec_buffer *a = *(ec_buffer *const *)left, *b = *(ec_buffer *const *)right;
  return (a->offset > b->offset) - (a->offset < b->offset);
}

static size_t list_neighbours(const planner *p, const ec_buffer *b) {
  size_t count = 0;
  for (int span = b->first / SPAN; span <= b->last / SPAN; span++) {
    for (const entry *e = p->spans[span].entries; e; e = e->next) {
      int first = EC_MAX(e->buffer->first, b->first), last = EC_MIN(e->buffer->last, b->last);
      if (first <= last && first / SPAN == span) p->neighbours[count++] = e->buffer;
    }
  }
  qsort(p->neighbours, count, sizeof(ec_buffer *), by_offset);
  return count;
}

static size_t lowest_gap(const planner *p, const ec_buffer *b) {
  size_t count = list_neighbours(p, b), offset = 0;
  for (size_t i = 0; i < count && offset + b->bytes > p->neighbours[i]->offset; i++) {
    size_t end = p->neighbours[i]->offset + p->neighbours[i]->bytes;
    offset = EC_MAX(offset, EC_ROUND_UP(end, EC_ALIGNMENT));
  }
  return offset;
}

static void place(planner *p, ec_buffer *b) {
  span_list *first = &p->spans[b->first / SPAN], *last = &p->spans[b->last / SPAN];
  size_t top = 0, most = 0;
  for (span_list *s = first; s <= last; s++)
    top = EC_MAX(top, s->top), most = EC_MAX(most, s->count);
  b->offset = most < CROWD ? lowest_gap(p, b) : EC_ROUND_UP(top, EC_ALIGNMENT);
  for (span_list *s = first; s <= last; s++) {
    s->top = EC_MAX(s->top, b->offset + b->bytes);
    if (s->count == CROWD) continue;
    *p->free_entries = (entry){b, s->entries};
    s->entries = p->free_entries++;
    s->count++;
  }
}

static ec_status place_all(ec_memory *memory, void **temporary, ec_buffer *buffers, int count,
                           int steps, size_t *total) {
  planner p;
  uint64_t entries = 0;
  ec_buffer **order = ec_alloc(memory, temporary, count, 2 * sizeof *order);
  EC_ALLOCATED(order);
  for (int i = 0; i < count; i++) {
    order[i] = &buffers[i];
    entries += buffers[i].last / SPAN - buffers[i].first / SPAN + 1;
  }
  p.neighbours = order + count;
  EC_ALLOCATED(p.spans = ec_alloc(memory, temporary, steps / SPAN + 1, sizeof *p.spans));
  entries = EC_MIN(entries, (uint64_t)(steps / SPAN + 1) * CROWD);
  EC_ALLOCATED(p.free_entries = ec_alloc(memory, temporary, (size_t)entries, sizeof(entry)));
  qsort(order, count, sizeof *order, by_size);
  size_t limit = EC_MIN(memory->budget, SIZE_MAX / 4);
  *total = 0;
  for (int i = 0; i < count; i++) {
    EC_REQUIRE(order[i]->bytes <= limit && *total <= limit, EDGECONV_NO_MEMORY,
               "the tensors would exceed the memory budget of %zu bytes", memory->budget);
    place(&p, order[i]);
    *total = EC_MAX(*total, order[i]->offset + order[i]->bytes);
  }
  return EDGECONV_OK;
}

ec_status ec_place_buffers(ec_memory *memory, ec_buffer *buffers, int count, int steps,
                           size_t *total) {
  void *temporary = NULL;
  ec_status status = place_all(memory, &temporary, buffers, count, steps, total);
  ec_free_list(memory, &temporary);
  return status;
}
