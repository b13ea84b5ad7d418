#include "layers/band.h"

/* Rows up to this long are quicker to fill with padding all at once than at each end. */
enum { SHORT_ROW_BYTES = 1024 };

/* The inputs that this many outputs read. */
static int64_t span(const ec_window *w, int32_t outputs) {
  return (int64_t)(outputs - 1) * w->stride + ec_window_reach(w);
}

ec_status ec_plan_band(ec_node *node, const ec_product *p, int32_t planes, int32_t rows,
                       int32_t columns, ec_band *band) {
  const ec_rows *r = &node->rows;
  band->channels = r->in_row_bytes / r->x.in / p->in_size;
  band->width = (size_t)span(&r->x, columns);
  band->row_bytes = ec_size_mul(band->width, ec_size_mul(band->channels, p->packed->operand_size));
  band->plane_bytes = ec_size_mul((size_t)span(&r->y, rows), band->row_bytes);
  node->scratch_bytes =
      ec_staged_bytes(p, ec_size_mul(planes, band->plane_bytes), &band->part_bytes);
  EC_SUPPORT(node->scratch_bytes < SIZE_MAX, "the padded input is too large");
  return EDGECONV_OK;
}

/* Padding is read from the node every time, since a PAD may have been absorbed after prepare. */
void ec_stage_band(const ec_product *p, const ec_band *band, const ec_staged *to, const ec_slice *s,
                   int32_t row, int32_t rows) {
  const ec_rows *r = &p->node->rows;
  size_t total = band->width * band->channels;
  size_t left = EC_MIN((size_t)r->x.pad, band->width) * band->channels;
  size_t inside = EC_MIN(r->x.in * band->channels, total - left);
  int64_t reach = ec_window_reach(&r->y), top = (int64_t)row * r->y.stride - r->y.pad;
  int64_t first = EC_MAX((int64_t)s->row * r->y.stride - r->y.pad, 0);
  int64_t end = s->in ? EC_MIN(span(&r->y, s->row_end) - r->y.pad, r->y.in) : 0;
  if (inside == total && inside == r->x.in * band->channels) { /* The rows are one run. */
    int64_t bottom = top + span(&r->y, rows);
    first = EC_CLAMP(first, top, bottom), end = EC_CLAMP(end, first, bottom);
    ec_stage_zeros(p, to, 0, (first - top) * total);
    if (end > first)
      ec_stage(p, to, (first - top) * total,
               (const uint8_t *)s->in + (first - s->in_row) * r->in_row_bytes,
               (end - first) * total);
    ec_stage_zeros(p, to, (end - top) * total, (bottom - end) * total);
    return;
  }
  size_t at = 0, count = span(&r->y, rows);
  bool is_filled = band->row_bytes <= SHORT_ROW_BYTES;
  if (is_filled) ec_stage_zeros(p, to, 0, count * total);
  for (int64_t i = 0; i < (int64_t)count; i++, at += total) {
    if (r->y.stride > reach && i % r->y.stride >= reach) continue;
    bool exists = top + i >= first && top + i < end;
    size_t before = exists ? left : total, after = exists ? total - left - inside : 0;
    if (!is_filled && before) ec_stage_zeros(p, to, at, before);
    if (exists) {
      ec_stage(p, to, at + left, (const uint8_t *)s->in + (top + i - s->in_row) * r->in_row_bytes,
               inside);
    }
    if (!is_filled && after) ec_stage_zeros(p, to, at + total - after, after);
  }
}
