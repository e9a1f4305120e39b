#pragma once

/// Runs a command line, and returns the exit code.
extern "C" int TailraceMain(int argc, char** argv);
