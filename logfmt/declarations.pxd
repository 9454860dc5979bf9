# The C headers of logfmt and the system call table, as far as Python needs them.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t


cdef extern from "logfmt/format.h" nogil:
    enum:
        OD_FRAME_FACTS, OD_FRAME_EVENTS, OD_FRAME_FILES, OD_FRAME_PATHS, OD_FRAME_MARK, OD_FRAME_STARTUP
        OD_FRAME_WARNING, OD_FRAME_CONTENTS
        OD_RECORDER_USER, OD_RECORDER_KERNEL
        OD_FACTS_MUTATED, OD_FACTS_CHAOS, OD_FACTS_CHECKED, OD_FACTS_PARALLEL
        OD_FACTS_SNAPSHOT, OD_FACTS_ATTACHED
        OD_MAX_CPUID
        OD_PATH_CHANGED, OD_PATH_IDENTIFIED
        OD_SEAL_EXITED, OD_SEAL_TRUNCATED
        OD_EVENT_SYSCALL, OD_EVENT_SIGNAL, OD_EVENT_OWN, OD_EVENT_INSN

    uint64_t OD_ALIGN8(uint64_t size)

    struct od_cpuid:
        uint32_t leaf, subleaf, eax, ebx, ecx, edx

    struct od_facts:
        uint32_t recorder, flags
        uint64_t realtime, monotonic, seed, xcr0
        uint32_t pid, ppid, pgid, sid, uid, euid, gid, egid, umask, cpuid_count
        uint64_t limits[16][2]
        char uname[6][65]
        char cwd[4096]
        od_cpuid cpuid[OD_MAX_CPUID]

    struct od_file:
        uint32_t id, sparse
        uint64_t size
        uint8_t hash[16]

    struct od_sparse_block:
        uint64_t offset
        char bytes[4096]

    struct od_path:
        uint32_t mode, flags, file
        uint16_t path_size, target_size
        uint64_t size
        int64_t mtime

    struct od_path_identity:
        uint32_t uid, gid
        uint64_t device, inode

    struct od_seal:
        uint32_t flags
        int32_t status
        uint64_t monotonic

    struct od_event:
        uint32_t size
        uint8_t kind, arg_count
        uint16_t number
        int64_t result
        uint64_t time

    struct od_item:
        uint16_t type, slot
        uint32_t size

    const unsigned long long *od_event_args(const od_event *event)
    const void *od_item_data(const od_item *item)
    int od_is_restoring(const od_event *event)
    const od_item *od_find_item(const od_event *event, int type, int slot)


cdef extern from "kernel/core/table.h" nogil:
    enum:
        OD_NO_COUNT

    struct od_arg:
        uint8_t type, count
        uint16_t size

    struct od_row:
        const char *name
        const char *variant
        const char *reason
        uint8_t family, arg_count
        od_arg args[6]

    const od_row *od_row_of(unsigned long long number, const unsigned long long *args)


cdef extern from "logfmt/event.h" nogil:
    enum:
        OD_MAX_ARGS

    const od_row *od_event_row(const od_event *event, unsigned long long *args)


cdef extern from "logfmt/log.h" nogil:
    struct od_problem:
        char text[256]

    struct od_task:
        uint32_t parent, process, pid, tid
        uint64_t event_count, start, end
        bint ends
        int32_t status

    struct od_bytes:
        char *data
        size_t size

    struct od_log:
        uint64_t size, whole_size, event_count
        od_facts facts
        od_seal seal
        bint sealed, truncated
        uint32_t orphans, startup
        od_file *files
        size_t file_count, stored_count
        od_task *tasks
        size_t task_count
        od_bytes paths, warnings

    int od_log_open(od_log *log, int fd, uint64_t size, od_problem *problem)
    void od_log_close(od_log *log)
    size_t od_path_size(const od_path *path)


cdef extern from "logfmt/merge.h" nogil:
    struct od_merge:
        pass

    struct od_placed:
        const od_event *event
        uint64_t number
        uint32_t task

    od_merge *od_merge_new(const od_log *log, od_problem *problem)
    void od_merge_free(od_merge *merge)
    int od_merge_next(od_merge *merge, od_placed *placed)


cdef extern from "logfmt/pack.h" nogil:
    struct od_contents:
        uint64_t total
        od_bytes chunk

    int od_pack_find_log(int fd, uint64_t size, unsigned long long *log_size, od_problem *problem)
    int od_contents_open(od_contents *, const od_log *log, uint64_t size, od_problem *problem)
    void od_contents_close(od_contents *contents)
    int od_contents_next(od_contents *contents)


cdef extern from "logfmt/writer.h" nogil:
    enum:
        OD_MAX_FRAME

    struct od_writer:
        pass

    int od_writer_open(od_writer *writer, int fd, int level)
    int od_writer_frame(od_writer *writer, int type, uint32_t task, const void *data, size_t size)
    int od_writer_seal(od_writer *writer, uint32_t flags, int32_t status, uint64_t monotonic)
    int od_writer_open_pack(od_writer *writer, int fd, int level, uint64_t log_size)
    int od_writer_finish_pack(od_writer *writer, uint64_t log_size)
    void od_writer_close(od_writer *writer)


cdef extern from "logfmt/checksum.h" nogil:
    ctypedef struct XXH3_state_t:
        pass

    ctypedef struct XXH128_hash_t:
        pass

    ctypedef struct XXH128_canonical_t:
        unsigned char digest[16]

    XXH3_state_t *XXH3_createState()
    int XXH3_freeState(XXH3_state_t *state)
    int XXH3_128bits_reset_withSeed(XXH3_state_t *state, uint64_t seed)
    int XXH3_128bits_update(XXH3_state_t *state, const void *data, size_t size)
    XXH128_hash_t XXH3_128bits_digest(const XXH3_state_t *state)
    void XXH128_canonicalFromHash(XXH128_canonical_t *canonical, XXH128_hash_t hash)
