"""Makes a shell command report the stages of its pipelines that fail.

A shell gives only the last stage's status. `pipefail` is not in every `sh`, cannot tell a crash
from a `grep` with no match, and changes what `if` and `&&` see. So each earlier stage is wrapped,
in plain POSIX shell.
"""

import re
import signal
from collections.abc import Iterator
from typing import NamedTuple

lazy import regex

_TOKEN = r"""(?sx)
    (?(DEFINE)
        (?<parens> \( (?: (?&quoted) | (?&parens) | [^()] )*+ \) )
        (?<expansion> \\. | `(?:\\.|[^`])*+` | \$(?&parens) | \$\{ (?:(?&quoted)|[^}])*+ \} )
        (?<quoted> (?&expansion) | '[^']*+' | " (?:(?&expansion)|[^"])*+ " )
        (?<word> (?: (?&quoted) | [^ \t\n|&;()<>] )++ )
    )
    (?<blank> [ \t]+ | \\\n | \#[^\n]* | function[ \t]+\w+(?=\s*[({]) )
    | <<< | <<-?[ \t]*(?<delimiter>(?&word))
    | \[\[\s.*?\s\]\] | \((?&parens)\)
    | &> | [<>][&|]? | ;; | && | \|[|&] | (?&word) | .
"""
_OPENERS = {"(", "{", "if", "while", "until", "for", "case"}
_CLOSERS = {")", "}", "fi", "done", "esac"}
_JOINERS = {"then", "elif", "else", "do", "!"}
_SEPARATORS = {"|", "|&", "||", "&&", "&", ";", ";;", "\n"}
_GREP = (
    r"""((?:\w+=(?:'[^']*'|"[^"]*"|[^\s'"])*\s+)*)(?:[\w./-]*/)?(?:(?:[efgz]|[bx]z)?grep|rg)\s"""
)

# A failed stage prints one more line, to learn whether the next stage had stopped reading.
_FUNCTIONS = (
    '_mr_grep() { "$@" || { set -- $?; [ $1 = 1 ] || return $1; }; }; '
    "_mr_pause() { _mr_status=$? _mr_flags=$-; set +e; }; "
    "_mr_resume() { case $_mr_flags in *e*) set -e;; *) return $_mr_status;; esac; }; "
    "_mr_check() { [ $1 = 0 ] && return; (echo) 2>/dev/null; "
    'echo "$2 $1 $?" >>/dev/fd/$_mr_reports || kill $$; return $1; }; '
)
_SIGPIPE_STATUS = 128 + signal.SIGPIPE


class Script(NamedTuple):
    """A command as the shell gets it, and the text of its wrapped stages."""

    text: str
    stages: list[str]

    def reporting_to(self, descriptor: int) -> str:
        return f"_mr_reports={descriptor}; {_FUNCTIONS}{self.text}"

    def failure(self, reports: bytes, said_broken_pipe: bool) -> tuple[str, int] | None:
        """Return the first stage that failed, and its status, unless a `head` cut it short."""
        for stage, status, unread in sorted([*map(int, r.split())] for r in reports.splitlines()):
            # Python and Node ignore SIGPIPE, and exit as from any other error.
            if not (unread and (status == _SIGPIPE_STATUS or said_broken_pipe)):
                return self.stages[stage], status
        return None


def script_of(line: str) -> Script:
    if "|" not in line and not re.search(r"grep|\brg\b", line):
        return Script(line, [])  # which spares the import of regex
    stages: list[str] = []
    insertions = []
    for start, end, is_piped in _stages_in(line):
        if grep := re.match(_GREP, line[start:end] + " "):
            insertions.append((start, "_mr_grep env " if grep[1] else "_mr_grep "))
        if is_piped:
            insertions.insert(0, (start, "{ _mr_pause; ( _mr_resume; "))
            insertions.append((end, f" ); _mr_check $? {len(stages)}; }} "))
            stages.append(line[start:end].strip())
    for at, text in sorted(insertions, key=lambda insertion: insertion[0])[::-1]:
        line = line[:at] + text + line[at:]
    return Script(line, stages)


def _stages_in(line: str) -> Iterator[tuple[int, int, bool]]:
    """Yield where each command before a `|` starts and ends, with True; then the last command."""
    starts: list[int | None] = [None]  # of the current command, at each depth
    last, expects_command, in_pattern = None, True, False
    is_negated = False
    for at, token in _tokens(line):
        is_negated |= token == "!" and expects_command and len(starts) == 1
        if in_pattern and token != "esac":
            in_pattern, expects_command = token != ")", True
        elif token in _SEPARATORS or (expects_command and token in _JOINERS):
            if token == "|" and starts[-1] is not None:
                yield starts[-1], at, True
            starts[-1], expects_command, in_pattern = None, True, token == ";;"
        elif token == ")" or (expects_command and token in _CLOSERS):
            starts, expects_command, in_pattern = starts[:-1] or [None], True, False
        else:
            if starts[-1] is None:
                starts[-1] = at
            last = starts[0]
            expects_command = token == "(" or (expects_command and token in _OPENERS)
            if expects_command:
                starts.append(None)
                in_pattern, expects_command = token == "case", token != "for"
    if last is not None and not is_negated:
        yield last, len(line), False


def _tokens(line: str) -> Iterator[tuple[int, str]]:
    """Yield the words and operators with their places, without comments and here-documents."""
    at, delimiters = 0, []
    while match := regex.match(_TOKEN, line, pos=at):
        if not match["blank"]:
            yield at, match[0]
        at = match.end()
        if match["delimiter"]:
            delimiters.append(re.sub(r"""['"\\]""", "", match["delimiter"]))
        while match[0] == "\n" and delimiters:
            end = re.compile(rf"^\t*{re.escape(delimiters.pop(0))}$|\Z", re.MULTILINE)
            at = next(end.finditer(line, at)).end()
