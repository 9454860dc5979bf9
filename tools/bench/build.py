"""A project for `make -j2`: many short processes and their files."""

from pathlib import Path

from overdub.tools.bench.processes import Command

_FILES_PER_SECOND = 20
_FUNCTIONS_PER_FILE = 12

_MAKEFILE = """\
CC = gcc
CFLAGS = -O2 -Wall
program: $(patsubst %.c,%.o,$(sort $(wildcard *.c)))
\t$(CC) -o $@ $^
"""

_HEADERS = "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n"

_FUNCTION = """
unsigned long digest_{number}(const char *text, char *out, size_t room)
{{
	unsigned long sum = {number};

	for (size_t i = 0; i < strlen(text); i++) {{
		if (text[i] == '%')
			sum ^= strtoul(text + i + 1, NULL, 16);
		else
			sum = sum * ({number} + 31) + text[i];
		for (size_t j = 0; j < room; j++)
			out[j] += sum >> (j % 57);
	}}
	return sum + snprintf(out, room, "%lx", sum);
}}
"""


def prepare(folder: Path, seconds: int) -> Command:
    files = seconds * _FILES_PER_SECOND
    (folder / "Makefile").write_text(_MAKEFILE)
    (folder / "main.c").write_text("int main(void)\n{\n\treturn 0;\n}\n")
    for file in range(1, files):
        numbers = range(file * _FUNCTIONS_PER_FILE, (file + 1) * _FUNCTIONS_PER_FILE)
        functions = "".join(_FUNCTION.format(number=number) for number in numbers)
        (folder / f"part{file}.c").write_text(_HEADERS + functions)
    return ["make", "-s", "-j2"]
