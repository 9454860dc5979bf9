# cython: auto_pickle=False
"""The C reader and writer, as Python objects. _native.pyi gives the types."""

import os
import signal

cimport cython
from cpython.pycapsule cimport PyCapsule_New
from libc.errno cimport EBADMSG, ENOEXEC, ENOMEM
from libc.string cimport memcpy, memset
from posix.unistd cimport close

from logfmt.declarations cimport *

from overdub.abi.format import Insn, ItemType, Own
from overdub.abi.table import ArgType, Family
from overdub.logfmt.errors import BadInput, DamagedRecording
from overdub.logfmt.model import Argument, Facts, Item, PathEntry, Row, Seal, StoredFile, Task

cdef extern from "errno.h":
    enum:
        ENOTSUP

cdef extern from "kernel/core/hash.h":
    uint32_t od_crc(uint32_t before, const void *data, uint64_t size)

MAX_FRAME = OD_MAX_FRAME
BLOCK_SIZE = sizeof(od_sparse_block) - sizeof(uint64_t)

cdef dict KINDS = {
    OD_EVENT_SYSCALL: "syscall",
    OD_EVENT_SIGNAL: "signal",
    OD_EVENT_OWN: "own",
    OD_EVENT_INSN: "insn",
}
cdef dict KIND_NUMBERS = {name: number for number, name in KINDS.items()}
cdef dict RECORDERS = {OD_RECORDER_USER: "user", OD_RECORDER_KERNEL: "kernel"}
cdef dict RECORDER_NUMBERS = {name: number for number, name in RECORDERS.items()}
cdef dict SIGNALS = {member.value: member.name for member in signal.Signals}
cdef dict ITEM_TYPES = {member.value: member for member in ItemType}
cdef dict rows = {}


@cython.final
cdef class Hasher:
    """Finds the name under which a file is stored."""

    cdef XXH3_state_t *state  # needs more alignment than an object has

    def __cinit__(self, uint64_t seed=0):
        self.state = XXH3_createState()
        if not self.state:
            raise MemoryError()
        XXH3_128bits_reset_withSeed(self.state, seed)

    def __dealloc__(self):
        if self.state:
            XXH3_freeState(self.state)

    def update(self, bytes chunk not None):
        XXH3_128bits_update(self.state, <const char *>chunk, len(chunk))

    def name(self):
        cdef XXH128_canonical_t canonical
        XXH128_canonicalFromHash(&canonical, XXH3_128bits_digest(self.state))
        return canonical.digest[:sizeof(canonical.digest)].hex()


def crc(bytes data not None):
    return od_crc(0, <const char *>data, len(data))


def hash_chunks(chunks):
    cdef Hasher hasher = Hasher()
    for chunk in chunks:
        hasher.update(chunk)
    return hasher.name()


# Reading


def call_name(unsigned int number):
    cdef unsigned long long args[OD_MAX_ARGS]
    args[:] = [0, 0, 0, 0, 0, 0]
    name = decode_row(od_row_of(number, args)).name
    return f"syscall_{number}" if name == "unknown" else name


cdef object text_or_none(const char *text):
    return text.decode() if text else None


cdef object decode_argument(od_arg arg):
    return Argument(ArgType(arg.type), None if arg.count == OD_NO_COUNT else arg.count, arg.size)


cdef object decode_row(const od_row *row):
    return Row(
        name=text_or_none(row.name) or "unknown",
        variant=text_or_none(row.variant),
        reason=text_or_none(row.reason),
        family=Family(row.family),
        arguments=tuple([decode_argument(row.args[i]) for i in range(row.arg_count)]),
    )


cdef object decode_facts(const od_facts *facts):
    cdef const od_cpuid *row
    cpuid = []
    for i in range(facts.cpuid_count):
        row = &facts.cpuid[i]
        cpuid.append((row.leaf, row.subleaf, row.eax, row.ebx, row.ecx, row.edx))
    return Facts(
        recorder=RECORDERS[facts.recorder],
        mutated=bool(facts.flags & OD_FACTS_MUTATED),
        chaos=bool(facts.flags & OD_FACTS_CHAOS),
        checked=bool(facts.flags & OD_FACTS_CHECKED),
        parallel=bool(facts.flags & OD_FACTS_PARALLEL),
        snapshot=bool(facts.flags & OD_FACTS_SNAPSHOT),
        attached=bool(facts.flags & OD_FACTS_ATTACHED),
        realtime=facts.realtime, monotonic=facts.monotonic, seed=facts.seed, xcr0=facts.xcr0,
        pid=facts.pid, ppid=facts.ppid, pgid=facts.pgid, sid=facts.sid,
        uid=facts.uid, euid=facts.euid, gid=facts.gid, egid=facts.egid, umask=facts.umask,
        limits=tuple([(facts.limits[i][0], facts.limits[i][1]) for i in range(16)]),
        uname=tuple([os.fsdecode(facts.uname[i]) for i in range(6)]),
        cwd=os.fsdecode(facts.cwd),
        cpuid=tuple(cpuid),
        raw=(<const char *>facts)[:sizeof(od_facts)],
    )


cdef object decode_path(const od_path *record):
    cdef const char *text = <const char *>(record + 1)
    cdef const od_path_identity *known = NULL
    if record.flags & OD_PATH_IDENTIFIED:
        known = <const od_path_identity *>(<const char *>record + od_path_size(record)) - 1
    return PathEntry(
        path=os.fsdecode(text[:record.path_size]),
        mode=record.mode,
        changed=bool(record.flags & OD_PATH_CHANGED),
        file=record.file,
        size=record.size,
        mtime=record.mtime,
        target=os.fsdecode(text[record.path_size:record.path_size + record.target_size]),
        owner=(known.uid, known.gid) if known else None,
        identity=(known.device, known.inode) if known else None,
    )


@cython.final
@cython.no_gc
cdef class Event:
    """One event of a recording. Its fields are decoded when they are asked for."""

    def __init__(self):
        raise TypeError("events come from Recording.events()")

    def __repr__(self):
        return f"<Event {self.number}: task {self.task}, {self.name} = {self.result}>"

    @property
    def kind(self):
        return KINDS[self.event.kind]

    @property
    def code(self):
        return self.event.number

    @property
    def result(self):
        return self.event.result

    @property
    def time(self):
        return self.event.time

    @property
    def restores(self):
        return bool(od_is_restoring(self.event))

    @property
    def args(self):
        return tuple([od_event_args(self.event)[i] for i in range(self.event.arg_count)])

    @property
    def name(self):
        code = self.event.number
        if self.event.kind == OD_EVENT_SYSCALL:
            name = self.row.name
            return f"syscall_{code}" if name == "unknown" else name
        if self.event.kind == OD_EVENT_SIGNAL:
            return SIGNALS.get(code) or f"SIG{code}"
        return (Own if self.event.kind == OD_EVENT_OWN else Insn)(code).name.lower()

    @property
    def row(self):
        cdef unsigned long long args[OD_MAX_ARGS]
        cdef const od_row *row = od_event_row(self.event, args)
        if not row:
            return None
        decoded = rows.get(<size_t>row)
        if decoded is None:
            decoded = rows[<size_t>row] = decode_row(row)
        return decoded

    @property
    def items(self):
        cdef const char *at = <const char *>(od_event_args(self.event) + self.event.arg_count)
        cdef const od_item *item
        items = []
        while at < <const char *>self.event + self.event.size:
            item = <const od_item *>at
            at += sizeof(od_item)
            items.append(Item(ITEM_TYPES[item.type], item.slot, at[:item.size]))
            at += OD_ALIGN8(item.size)
        return tuple(items)

    def item(self, int type, int slot=0):
        cdef const od_item *item = od_find_item(self.event, type, slot)
        return (<const char *>od_item_data(item))[:item.size] if item else None


cdef Event copy_event(const od_placed *placed):
    cdef Event event = Event.__new__(Event)
    event.number = placed.number
    event.task = placed.task
    event.raw = (<const char *>placed.event)[:placed.event.size]
    event.event = <const od_event *><const char *>event.raw
    return event


@cython.final
cdef class Log:
    """A checked log, alone or in a pack. It owns `fd`; errors call the recording `name`."""

    cdef od_log log
    cdef readonly int fd
    cdef readonly uint64_t file_size
    cdef str name

    def __cinit__(self, int fd, str name, bint packed=False):
        cdef od_problem problem
        cdef unsigned long long size
        cdef int status = 0
        self.fd = fd
        self.name = name
        self.file_size = size = os.fstat(fd).st_size
        problem.text[0] = 0
        with nogil:
            if packed:
                status = od_pack_find_log(fd, size, &size, &problem)
            if not status:
                status = od_log_open(&self.log, fd, size, &problem)
        if status:
            raise self.error(-status, problem.text)

    def __dealloc__(self):
        od_log_close(&self.log)
        close(self.fd)

    def error(self, int number, bytes problem):
        if number == ENOMEM:
            return BadInput(f"cannot read {self.name}: it needs more memory than there is")
        if number == ENOEXEC:
            return BadInput(f"{self.name} is not a recording: it is neither a directory nor a pack")
        if number == EBADMSG and problem:
            return DamagedRecording(f"{self.name} is damaged: {problem.decode()}")
        if number == ENOTSUP and problem:
            return BadInput(f"{self.name} needs a newer overdub: {problem.decode()}")
        return BadInput(f"cannot read {self.name}: {os.strerror(number)}")

    def capsule(self):
        return PyCapsule_New(&self.log, "od_log", NULL)

    @property
    def size(self):
        return self.log.size

    @property
    def whole_size(self):
        return self.log.whole_size

    @property
    def event_count(self):
        return self.log.event_count

    @property
    def file_count(self):
        return self.log.stored_count

    @property
    def truncated(self):
        return self.log.truncated

    @property
    def orphans(self):
        return self.log.orphans

    @property
    def startup(self):
        return self.log.startup

    def facts(self):
        return decode_facts(&self.log.facts)

    def seal(self):
        cdef const od_seal *seal = &self.log.seal
        if not self.log.sealed:
            return None
        status = seal.status if seal.flags & OD_SEAL_EXITED else None
        return Seal(status, bool(seal.flags & OD_SEAL_TRUNCATED), seal.monotonic)

    def warnings(self):
        texts = self.log.warnings.data[:self.log.warnings.size]
        return [os.fsdecode(text) for text in texts.split(b"\0") if text]

    def files(self, directory):
        cdef const od_file *file
        files = []
        for i in range(1, self.log.file_count):
            file = &self.log.files[i]
            if not file.id:
                continue
            digest = file.hash[:sizeof(file.hash)].hex()
            blocks = file.sparse - 1 if file.sparse else None
            files.append(StoredFile(file.id, directory / digest, file.size, digest, blocks))
        return files

    def paths(self):
        cdef const od_path *record
        cdef size_t at = 0
        entries = []
        while at < self.log.paths.size:
            record = <const od_path *>(self.log.paths.data + at)
            entries.append(decode_path(record))
            at += od_path_size(record)
        return entries

    def tasks(self):
        cdef const od_task *task
        tasks = []
        for number in range(1, self.log.task_count):
            task = &self.log.tasks[number]
            if task.process:
                tasks.append(Task(
                    number, task.parent, task.pid, task.tid, task.event_count, task.start,
                    task.end, task.status if task.ends else None,
                ))
        return tasks


@cython.final
@cython.no_gc
cdef class Events:
    """The events of `log`, in replay order."""

    cdef Log log
    cdef od_merge *merge
    cdef od_problem problem
    cdef int status

    def __cinit__(self, Log log not None):
        self.log = log
        self.merge = od_merge_new(&log.log, &self.problem)
        if not self.merge:
            raise MemoryError()

    def __dealloc__(self):
        od_merge_free(self.merge)

    def __iter__(self):
        return self

    def __next__(self):
        cdef od_placed placed
        if self.status >= 0:
            self.status = od_merge_next(self.merge, &placed)
        if self.status < 0:
            raise self.log.error(-self.status, self.problem.text)
        if not self.status:
            raise StopIteration
        return copy_event(&placed)


@cython.final
@cython.no_gc
cdef class Contents:
    """The bytes of the stored files in the pack that holds `log`, a frame at a time."""

    cdef Log log
    cdef od_contents contents
    cdef od_problem problem

    def __cinit__(self, Log log not None):
        self.log = log
        self.check(od_contents_open(&self.contents, &log.log, log.file_size, &self.problem))

    def __dealloc__(self):
        od_contents_close(&self.contents)

    cdef int check(self, int status) except -1:
        if status < 0:
            raise self.log.error(-status, self.problem.text)
        return status

    @property
    def size(self):
        return self.contents.total

    def __iter__(self):
        return self

    def __next__(self):
        if not self.check(od_contents_next(&self.contents)):
            raise StopIteration
        return self.contents.chunk.data[:self.contents.chunk.size]


# Writing


cdef bytes padded(bytes data):
    return data.ljust(OD_ALIGN8(len(data)), b"\0")


cdef int copy_text(char *field, size_t size, text) except -1:
    cdef bytes encoded = os.fsencode(text)
    if <size_t>len(encoded) >= size:
        raise ValueError(f"{text!r} is longer than {size - 1} bytes")
    memcpy(field, <const char *>encoded, len(encoded))
    return 0


cdef bytes encode_facts(facts):
    cdef od_facts raw
    memset(&raw, 0, sizeof(raw))
    if len(facts.cpuid) > OD_MAX_CPUID:
        raise ValueError(f"the facts have room for {OD_MAX_CPUID} cpuid rows")
    raw.recorder = RECORDER_NUMBERS[facts.recorder]
    raw.flags = facts.mutated * OD_FACTS_MUTATED | facts.chaos * OD_FACTS_CHAOS
    raw.flags |= facts.checked * OD_FACTS_CHECKED | facts.parallel * OD_FACTS_PARALLEL
    raw.flags |= facts.snapshot * OD_FACTS_SNAPSHOT | facts.attached * OD_FACTS_ATTACHED
    raw.realtime, raw.monotonic = facts.realtime, facts.monotonic
    raw.seed, raw.xcr0, raw.umask = facts.seed, facts.xcr0, facts.umask
    raw.pid, raw.ppid, raw.pgid, raw.sid = facts.pid, facts.ppid, facts.pgid, facts.sid
    raw.uid, raw.euid, raw.gid, raw.egid = facts.uid, facts.euid, facts.gid, facts.egid
    for i in range(16):
        raw.limits[i][0], raw.limits[i][1] = facts.limits[i]
    for i in range(6):
        copy_text(raw.uname[i], sizeof(raw.uname[i]), facts.uname[i])
    copy_text(raw.cwd, sizeof(raw.cwd), facts.cwd)
    for leaf, subleaf, eax, ebx, ecx, edx in facts.cpuid:
        raw.cpuid[raw.cpuid_count] = od_cpuid(leaf, subleaf, eax, ebx, ecx, edx)
        raw.cpuid_count += 1
    return (<const char *>&raw)[:sizeof(raw)]


def encode_event(kind, code, args, result, delay, items):
    cdef od_event event
    cdef od_item header
    parts = [(arg % 2**64).to_bytes(8, "little") for arg in args]
    for item in items:
        header = od_item(item.type, item.slot, len(item.data))
        parts += [(<const char *>&header)[:sizeof(header)], padded(item.data)]
    body = b"".join(parts)
    event = od_event(sizeof(event) + len(body), KIND_NUMBERS[kind], len(args), code, result, delay)
    return (<const char *>&event)[:sizeof(event)] + body


cdef int check_write(int status) except -1:
    if status:
        raise OSError(-status, os.strerror(-status))
    return 0


@cython.final
cdef class FrameWriter:
    """Writes one frame for each call to the empty file `fd`, which stays the caller's."""

    cdef od_writer writer

    def __cinit__(self, int fd, int level, facts):
        check_write(od_writer_open(&self.writer, fd, level))
        self.frame(OD_FRAME_FACTS, 0, encode_facts(facts))

    def __dealloc__(self):
        od_writer_close(&self.writer)

    cdef int frame(self, int type, uint32_t task, bytes data) except -1:
        return check_write(od_writer_frame(&self.writer, type, task, <const char *>data, len(data)))

    def events(self, task, data):
        self.frame(OD_FRAME_EVENTS, task, data)

    def startup(self, uint32_t id):
        self.frame(OD_FRAME_STARTUP, 0, (<const char *>&id)[:sizeof(id)])

    def file(self, id, size, digest, blocks=None):
        cdef bytes hash = bytes.fromhex(digest)
        cdef od_file record
        memset(&record, 0, sizeof(record))
        record.id, record.size, record.sparse = id, size, 0 if blocks is None else blocks + 1
        memcpy(record.hash, <const char *>hash, min(<size_t>len(hash), sizeof(record.hash)))
        self.frame(OD_FRAME_FILES, 0, (<const char *>&record)[:sizeof(record)])

    def path(self, entry):
        cdef od_path record
        cdef od_path_identity known
        path, target = os.fsencode(entry.path), os.fsencode(entry.target)
        record = od_path(
            entry.mode, entry.changed * OD_PATH_CHANGED, entry.file,
            <object>len(path), <object>len(target), entry.size, entry.mtime,
        )
        trailer = b""
        if entry.owner and entry.identity:
            record.flags |= OD_PATH_IDENTIFIED
            known.uid, known.gid = entry.owner
            known.device, known.inode = entry.identity
            trailer = (<const char *>&known)[:sizeof(known)]
        header = (<const char *>&record)[:sizeof(record)]
        self.frame(OD_FRAME_PATHS, 0, padded(header + path + target) + trailer)

    def mark(self, uint64_t time):
        self.frame(OD_FRAME_MARK, 0, (<const char *>&time)[:sizeof(time)])

    def warning(self, text):
        self.frame(OD_FRAME_WARNING, 0, os.fsencode(text))

    def seal(self, seal):
        flags = (seal.status is not None) * OD_SEAL_EXITED | seal.truncated * OD_SEAL_TRUNCATED
        check_write(od_writer_seal(&self.writer, flags, seal.status or 0, seal.monotonic))


@cython.final
cdef class PackWriter:
    """Makes a pack of `fd`, which holds a log of `log_size` bytes and stays the caller's."""

    cdef od_writer writer
    cdef uint64_t log_size

    def __cinit__(self, int fd, int level, uint64_t log_size):
        self.log_size = log_size
        check_write(od_writer_open_pack(&self.writer, fd, level, log_size))

    def __dealloc__(self):
        od_writer_close(&self.writer)

    def contents(self, bytes data not None):
        cdef const char *start = data
        cdef size_t size = len(data)
        cdef int status
        with nogil:
            status = od_writer_frame(&self.writer, OD_FRAME_CONTENTS, 0, start, size)
        check_write(status)

    def finish(self):
        check_write(od_writer_finish_pack(&self.writer, self.log_size))
