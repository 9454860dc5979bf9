/* Does each of its arguments to the file "data" in turn, and prints nothing. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *path = "data";
static char buffer[64];

static long act(const char *action)
{
	struct stat status;

	if (!strcmp(action, "stat"))
		return stat(path, &status);
	if (!strcmp(action, "open"))
		return open(path, O_RDONLY);
	if (!strcmp(action, "read"))
		return read(open(path, O_RDONLY), buffer, sizeof(buffer));
	if (!strcmp(action, "map"))
		return (long)mmap(NULL, 1, PROT_READ, MAP_PRIVATE, open(path, O_RDONLY), 0);
	if (!strcmp(action, "send"))
		return sendfile(open("/dev/null", O_WRONLY), open(path, O_RDONLY), NULL, 64);
	if (!strcmp(action, "create"))
		return write(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644), "own", 3);
	if (!strcmp(action, "recreate"))
		return unlink(path) ?: write(open(path, O_WRONLY | O_CREAT, 0644), "own", 3);
	if (!strcmp(action, "overwrite"))
		return write(open(path, O_WRONLY), buffer, sizeof(buffer));
	if (!strcmp(action, "truncate"))
		return truncate(path, 0);
	if (!strcmp(action, "ftruncate"))
		return ftruncate(open(path, O_WRONLY), 0);
	if (!strcmp(action, "remove"))
		return unlink(path);
	if (!strcmp(action, "replace"))
		return write(creat("next", 0644), "own", 3) < 0 ? -1 : rename("next", path);
	if (!strcmp(action, "move"))
		return rename("data", path = "moved");
	return -1;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (act(argv[i]) == -1)
			return 1;
	return 0;
}
