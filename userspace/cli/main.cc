#include "userspace/cli/command_line.h"

int main(int argc, char** argv) { return everflame::RunCommandLine({argv + 1, argv + argc}); }
