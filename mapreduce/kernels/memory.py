"""Raw memory: growing buffers, large arenas and mapped files."""

import mmap as anonymous
import os

import cython
from cython import NULL, address, cast, cclass, declare
from cython.cimports.cpython.buffer import (
    PyBUF_READ,
    PyBUF_SIMPLE,
    PyBuffer_FillInfo,
    PyBuffer_Release,
    PyObject_GetBuffer,
)
from cython.cimports.cpython.memoryview import PyMemoryView_FromMemory
from cython.cimports.libc.errno import errno
from cython.cimports.libc.stdlib import free, realloc
from cython.cimports.libc.string import memcpy
from cython.cimports.mapreduce.kernels.c_types import (
    PADDING,
    Done,
    Ptr,
    Size,
    ascii_data,
    is_ascii,
    u8,
)
from cython.cimports.posix.mman import MAP_FAILED, MAP_SHARED, PROT_READ, mmap, munmap

# Small jobs stay within this much of an arena, and so never wait for a huge page to be zeroed.
SMALL_PAGES = declare(Size, 1 << 20)
# One call that maps all of a window's pages is cheaper than a fault for every few of them.
POPULATE = declare(cython.int, getattr(anonymous, "MAP_POPULATE", 0))


def start_of(view: object) -> Ptr:
    """Return the address of a bytes-like object, which the caller must keep alive."""
    info: Py_buffer  # type: ignore[name-defined]
    PyObject_GetBuffer(view, address(info), PyBUF_SIMPLE)
    PyBuffer_Release(address(info))
    return cast(Ptr, info.buf)


class Buffer:
    """Bytes that grow at the end, always followed by `PADDING` spare ones."""

    data: Ptr
    size: Size
    capacity: Size

    def __cinit__(self) -> None:
        self.reserve(0)

    def __dealloc__(self) -> None:
        free(self.data)

    def reserve(self, size: Size) -> Done:
        """Make room for `size` more bytes. Hot loops then write them without a call."""
        needed: Size = self.size + size + PADDING
        if needed > self.capacity:
            capacity: Size = max(needed, self.capacity + self.capacity // 2)
            grown: Ptr = cast(Ptr, realloc(self.data, capacity))
            if not grown:
                raise MemoryError
            self.data, self.capacity = grown, capacity

    def extend(self, size: Size) -> Ptr:
        """Grow by `size` bytes, and return where they start."""
        self.reserve(size)
        self.size += size
        return self.data + self.size - size

    def append(self, data: Ptr, size: Size) -> Done:
        memcpy(self.extend(size), data, size)

    def append_byte(self, byte: u8) -> Done:
        self.extend(1)[0] = byte

    def append_bytes(self, data: bytes) -> Done:
        self.append(data, len(data))

    def append_text(self, text: str, errors: str) -> Done:
        if is_ascii(text):
            self.append(ascii_data(text), len(text))
        else:
            self.append_bytes(text.encode("utf-8", errors))

    def view(self) -> object:
        """Return the contents without a copy; the view is good until the buffer next changes."""
        return PyMemoryView_FromMemory(cast(cython.p_char, self.data), self.size, PyBUF_READ)


class Arena:
    """Zeroed memory of a fixed size, which costs nothing until it is touched."""

    def __init__(self, size: Size) -> None:
        self.pages = anonymous.mmap(-1, size + PADDING, anonymous.MAP_PRIVATE)
        if size > 2 * SMALL_PAGES and os.path.exists("/sys/kernel/mm/transparent_hugepage"):
            self.pages.madvise(anonymous.MADV_HUGEPAGE, SMALL_PAGES)
        self.data = start_of(self.pages)


@cclass
class Mapping:
    """A range of a file, mapped read-only.

    Unlike `mmap.mmap` it holds no descriptor, so a wide merge works under any `ulimit -n`.
    """

    base: Ptr
    lead: Size  # from the page boundary to the first byte that was asked for
    size: Size

    def __init__(self, descriptor: cython.int, offset: Size, size: Size) -> None:
        self.lead, self.size = offset % anonymous.PAGESIZE, size
        flags: cython.int = MAP_SHARED | POPULATE
        base = mmap(NULL, self.lead + size, PROT_READ, flags, descriptor, offset - self.lead)
        if base == MAP_FAILED:
            raise OSError(errno, os.strerror(errno))
        self.base = cast(Ptr, base)

    def __dealloc__(self) -> None:
        if self.base:
            munmap(self.base, self.lead + self.size)

    def __getbuffer__(self, info: cython.pointer[Py_buffer], flags: cython.int) -> None:  # type: ignore[name-defined]
        PyBuffer_FillInfo(info, self, self.base + self.lead, self.size, True, flags)
