/* A qemu plugin that counts the instructions of a single-threaded AArch64 guest. It prints the
 * count so far at each getppid(), which a guest calls as a mark, and at the end.
 *
 * Debian has no header for plugins, so this declares what it uses of version 1 (qemu 6 to 8). */
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>

typedef void syscall_fn(uint64_t id, unsigned cpu, int64_t number, int64_t result);

size_t qemu_plugin_tb_n_insns(void *block);
void qemu_plugin_register_vcpu_tb_exec_inline(void *block, int op, void *counter, uint64_t amount);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*on_block)(uint64_t, void *));
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t id, syscall_fn *on_syscall);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*on_end)(uint64_t, void *), void *data);

enum { ADD = 0, GETPPID = 173 };

int qemu_plugin_version = 1;
static uint64_t count;

static void print_count(void) { fprintf(stderr, "count: %" PRIu64 "\n", count); }

static void on_block(uint64_t id, void *block) {
  qemu_plugin_register_vcpu_tb_exec_inline(block, ADD, &count, qemu_plugin_tb_n_insns(block));
}

static void on_syscall(uint64_t id, unsigned cpu, int64_t number, int64_t result) {
  if (number == GETPPID) print_count();
}

static void on_end(uint64_t id, void *data) { print_count(); }

int qemu_plugin_install(uint64_t id, void *info, int argc, char **argv) {
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_block);
  qemu_plugin_register_vcpu_syscall_ret_cb(id, on_syscall);
  qemu_plugin_register_atexit_cb(id, on_end, NULL);
  return 0;
}
