"""Runs a streaming command: feeds its stdin, and reads its stdout and stderr, all at once."""

import os
import re
import selectors
import subprocess
import sys
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import IO, NamedTuple

from mapreduce.callbacks import task_state
from mapreduce.errors import RecordError, TooLarge
from mapreduce.jobs.streaming.pipelines import script_of
from mapreduce.resources.sizes import KIB, MIB
from mapreduce.storage.local import attempting, widen_pipe
from mapreduce.storage.store import Bytes
from mapreduce.workers.local.process import describe_exit
lazy from mapreduce.engine import environment
lazy from mapreduce.engine.checkpoint import versions

_COUNTER = re.compile(
    rb"^reporter:counter:([^,\n]*),([^\n]*), *([-+]?\d{1,30}) *\r?\n", re.MULTILINE
)
_BROKEN_PIPE = re.compile(rb"Broken ?[Pp]ipe|broken pipe|EPIPE|signal 13")
_REDIRECTION = re.compile(r">>?\s*[^\s'\";|&]+")  # to a file, which the command changes
_WORDS = (r"[^\s'\"|&;<>()=`]+", r"[^'\"]+")  # bare, and between quotes
_SHELL = ["/bin/sh", "-c"]
_TAIL_BYTES = 2 * KIB
_POLL_SECONDS = 0.25
# Leads a command's process group, and kills all of it once its stdin closes. That also happens
# when the task's own process is killed, so nothing that a command starts outlives its task.
_GUARD = ["/bin/sh", "-c", "read _; kill -s KILL 0"]


class Command(NamedTuple):
    """A shell command that acts as mapper, combiner or reducer."""

    role: str
    line: str
    folder: str
    environment: Mapping[str, str]

    def settings(self) -> object:
        """Return what decides its output: also the programs and files that it names."""
        line = _REDIRECTION.sub("", self.line)
        words = sorted({word for pattern in _WORDS for word in re.findall(pattern, line)})
        folders = [self.folder, *self.environment["PATH"].split(os.pathsep)]
        named = (os.path.expanduser(os.path.expandvars(word)) for word in words)
        paths = [os.path.join(self.folder, folder, word) for word in named for folder in folders]
        stamps = [(path, versions.stamp_of(path)) for path in paths if os.path.isfile(path)]
        variables = environment.relevant(self.environment, re.findall(r"\w+", self.line))
        return self.line, self.folder, stamps, variables

    def run(self, chunks: Iterator[Bytes], longest_line: int, **variables: str) -> Generator[bytes]:
        """Yield what the command prints for `chunks`, in whole lines that end in LF."""
        script = script_of(self.line)
        with ExitStack() as stack:
            with attempting("run", f"the {self.role} in {self.folder}"):
                diagnostics = _Diagnostics(stack)
                guard = stack.enter_context(
                    subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0)
                )
                process = subprocess.Popen(
                    [*_SHELL, script.reporting_to(diagnostics.descriptor)],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    pass_fds=[diagnostics.descriptor],
                    cwd=self.folder,
                    env={**self.environment, **variables},
                    process_group=guard.pid,
                )
            stack.enter_context(process)
            end_group = stack.callback(partial(_end_group, guard))
            yield from _exchange(process, chunks, longest_line, end_group, diagnostics)
            process.wait()
            diagnostics.read_reports()
        if failure := script.failure(bytes(diagnostics.reports), diagnostics.said_broken_pipe):
            stage, status = failure
            raise self._error(f"{self.role}'s stage `{stage}`", status, diagnostics.tail)
        if process.returncode:
            raise self._error(self.role, process.returncode, diagnostics.tail)

    def _error(self, subject: str, status: int, tail: bytes) -> RecordError:
        message = f"the {subject} ended with {describe_exit(status)}: {self.line}"
        if said := tail.decode(errors="replace").rstrip():
            message += f"\nits stderr ends:\n{said}"
        elif status == 1:
            message += "\nif that is no failure, write: { COMMAND || test $? = 1; }"
        if status in (126, 127) and "Permission denied" in said:
            message += "\na script needs `chmod +x`, or its interpreter's name before it"
        return RecordError(message)


def _end_group(guard: subprocess.Popen[bytes]) -> None:
    assert guard.stdin
    guard.stdin.close()


class _Lines:
    """Gathers what a pipe gives into whole lines."""

    def __init__(self) -> None:
        self.partial = bytearray()

    def add(self, data: bytes) -> bytes:
        """Return the lines that `data` completes, with LF for CRLF; no data is the end."""
        if not data and self.partial:
            data = b"\n"
        end = data.rfind(b"\n") + 1
        if not end:
            self.partial += data
            return b""
        lines = b"".join([self.partial, memoryview(data)[:end]])
        self.partial = bytearray(data[end:])
        return lines.replace(b"\r\n", b"\n") if b"\r" in lines else lines


class _Diagnostics:
    """A command's stderr, and the reports of its pipelines' failed stages."""

    def __init__(self, stack: ExitStack) -> None:
        self._reader, self.descriptor = os.pipe()
        stack.callback(os.close, self._reader)
        stack.callback(os.close, self.descriptor)
        os.set_blocking(self._reader, False)
        self._lines, self.reports = _Lines(), bytearray()
        self.tail, self.said_broken_pipe = b"", False

    def add_stderr(self, data: bytes) -> None:
        end = b"\n" * (len(self._lines.partial) > 64 * KIB)  # a progress bar never ends its line
        said = _pass_on(self._lines.add(data + end))
        self.tail = (self.tail + said)[-_TAIL_BYTES:]
        self.said_broken_pipe |= bool(_BROKEN_PIPE.search(said))

    def read_reports(self) -> None:
        with suppress(BlockingIOError):
            self.reports += os.read(self._reader, MIB)


def _exchange(
    process: subprocess.Popen[bytes],
    chunks: Iterator[Bytes],
    longest_line: int,
    end_group: Callable[[], None],
    diagnostics: _Diagnostics,
) -> Generator[bytes]:
    """Yield the lines of stdout."""
    assert process.stdin and process.stdout and process.stderr
    feeder, output = _Feeder(process.stdin, chunks), _Lines()
    widen_pipe(process.stdout.fileno())
    with selectors.PollSelector() as selector:
        selector.register(process.stdin, selectors.EVENT_WRITE)
        selector.register(process.stdout, selectors.EVENT_READ)
        selector.register(process.stderr, selectors.EVENT_READ)
        while selector.get_map():
            if process.poll():
                end_group()  # it has failed, and what it left running may hold the pipes open
            if not (ready := selector.select(_POLL_SECONDS)):
                diagnostics.read_reports()  # or a loop's reports would fill their pipe
            for key, _ in ready:
                if key.fileobj is process.stdin:
                    if not feeder.feed():
                        selector.unregister(process.stdin)
                        process.stdin.close()
                    continue
                if not (data := os.read(key.fd, MIB)):
                    selector.unregister(key.fileobj)
                if key.fileobj is process.stderr:
                    diagnostics.add_stderr(data)
                elif lines := output.add(data):
                    yield lines
                    del lines  # a long line must be gone before the next is gathered
                elif len(output.partial) > longest_line:
                    raise TooLarge(2 * len(output.partial))


class _Feeder:
    """Writes chunks to a command's stdin without blocking."""

    def __init__(self, pipe: IO[bytes], chunks: Iterator[Bytes]) -> None:
        self._descriptor, self._chunks = pipe.fileno(), filter(None, chunks)
        self._unsent = memoryview(b"")
        widen_pipe(self._descriptor)
        os.set_blocking(self._descriptor, False)

    def feed(self) -> bool:
        """Write what the pipe takes, and say whether there is more to do."""
        self._unsent = self._unsent or memoryview(next(self._chunks, b""))
        if not self._unsent:
            return False
        try:
            with suppress(BlockingIOError):
                self._unsent = self._unsent[os.write(self._descriptor, self._unsent) :]
        except BrokenPipeError:
            return False  # it has read all that it wants, as `head` does
        return True


def _pass_on(lines: bytes) -> bytes:
    """Feed the counters that `lines` report, and copy the rest to stderr."""
    for group, name, amount in _COUNTER.findall(lines):
        task_state.counter((group + b"." + name).decode(errors="replace"), int(amount))
    if rest := _COUNTER.sub(b"", lines):
        with suppress(OSError):
            sys.stderr.buffer.write(rest)
            sys.stderr.buffer.flush()
    return rest
